from nifiapi_shim.api.nifiapi.documentation import *  # noqa: F403
