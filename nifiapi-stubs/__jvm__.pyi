from nifiapi_shim.api.nifiapi.__jvm__ import *  # noqa: F403
from nifiapi_shim.api.nifiapi.__jvm__ import _hash_map as _hash_map
