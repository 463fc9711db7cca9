from nifiapi_shim.api.nifiapi.relationship import *  # noqa: F403
