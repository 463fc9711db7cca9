"""What can go wrong with a real server."""


class NiFiError(Exception):
    """NiFi refused a request, or didn't reach the state that was asked for."""


class SetupError(NiFiError):
    """The server can't be built or started. The message says what to do about it."""
