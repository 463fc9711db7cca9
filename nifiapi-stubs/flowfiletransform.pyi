from nifiapi_shim.api.nifiapi.flowfiletransform import *  # noqa: F403
