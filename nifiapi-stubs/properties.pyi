from nifiapi_shim.api.nifiapi.properties import *  # noqa: F403
