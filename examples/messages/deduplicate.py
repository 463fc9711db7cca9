from nifi_udf import store


def process(msg):
    is_new = store.insert_if_absent(msg.payload["order"], ttl=7 * 86_400)
    return msg if is_new else None
