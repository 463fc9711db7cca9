from nifiapi_shim.api.nifiapi.flowfilesource import *  # noqa: F403
