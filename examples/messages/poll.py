from nifi_udf import Message, store


def process():
    """Stands for an API whose pages overlap, and which repeats its first order on each."""
    page = store.increment("page")
    for number in [0, *range(3 * page - 3, 3 * page + 1)]:
        yield Message({"order": number, "page": page})
