from nifi_udf.compat.instabase.documents.document import ParsedIBOCR, ParsedIBOCRBuilder
from nifi_udf.compat.instabase.documents.parts import RefinedPhrase
from nifi_udf.compat.instabase.documents.record import IBOCRRecord, IBOCRRecordBuilder

__all__ = [
    "IBOCRRecord",
    "IBOCRRecordBuilder",
    "ParsedIBOCR",
    "ParsedIBOCRBuilder",
    "RefinedPhrase",
]
