"""NiFi's record readers and writers."""
