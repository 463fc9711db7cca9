from nifiapi_shim.api.nifiapi._processor import *  # noqa: F403
