import probe
from workflow import Consumer, Producer

from nifi_udf import Message

consumer, producer = Consumer.connect(), Producer.connect()
for msg in consumer:
    producer.produce(Message(probe.visit(msg.payload)))
    consumer.ack(msg)
