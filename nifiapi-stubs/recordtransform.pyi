from nifiapi_shim.api.nifiapi.recordtransform import *  # noqa: F403
