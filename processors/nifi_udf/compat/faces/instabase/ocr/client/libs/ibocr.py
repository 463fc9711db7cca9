from nifi_udf.flow.documents.document import ParsedIBOCR, ParsedIBOCRBuilder
from nifi_udf.flow.documents.parts import RefinedPhrase
from nifi_udf.flow.documents.record import IBOCRRecord, IBOCRRecordBuilder

__all__ = [
    "IBOCRRecord",
    "IBOCRRecordBuilder",
    "ParsedIBOCR",
    "ParsedIBOCRBuilder",
    "RefinedPhrase",
]
