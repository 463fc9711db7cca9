raise ImportError(
    "nifi-udf doesn't read or write the protobuf format ibmsg. A FlowFile needs no envelope: "
    "give its content as it is, or through get_output_ibmsg"
)
