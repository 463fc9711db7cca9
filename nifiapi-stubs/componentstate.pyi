from nifiapi_shim.api.nifiapi.componentstate import *  # noqa: F403
