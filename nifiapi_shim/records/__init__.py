"""NiFi's record readers and writers, for RecordTransform."""
