"""The API that NiFi gives to Python processors, on top of the shim's Java side."""
