"""NiFi's Java side, in Python. What Python can reach through py4j keeps its Java names."""
