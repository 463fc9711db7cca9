from nifi_udf.kinds.tables.decorators import batch_udtf, scalar_udtf, udtf
from nifi_udf.kinds.tables.functions import UDTF, ScalarUDTF

__all__ = ["UDTF", "ScalarUDTF", "batch_udtf", "scalar_udtf", "udtf"]
