"""Which processor a script's function is for."""

import functools
import re

from nifi_udf.core.settings import Settings
from nifi_udf.host.properties import placement_of
from nifi_udf.kinds.map import MapSpec
from nifi_udf.kinds.messages import process
from nifi_udf.kinds.messages.shape import is_message_script
from nifi_udf.kinds.steps.annotations import StepSpec
from nifi_udf.scripts import dialects
from nifi_udf.scripts.catalog import Catalog
from nifi_udf.scripts.loading import Script
from nifi_udf.scripts.properties import FUNCTION, script_source


def infer_processor(settings: Settings) -> str:
    return placement_of(settings).try_out(functools.partial(_processor_of, settings))


def _processor_of(settings: Settings) -> str:
    script = Script(script_source(settings))
    try:
        if is_message_script(script.parse(), settings[FUNCTION]):
            return process.SPEC.processor
        script.load()
        catalog = Catalog(script)
        processors = {each.spec.processor for each in catalog.functions if each.spec}
        if len(processors) == 1 and not settings[FUNCTION]:
            return processors.pop()  # which may know how to choose among several
        name = re.split("[(,]", settings[FUNCTION])[0].strip()
        if StepSpec.processor in processors and all(f.name != name for f in catalog.functions):
            return StepSpec.processor  # the catalog lists the classes, but not their steps
        spec = catalog.choose(name).spec
    except (Exception, SystemExit):
        spec = None  # validation will explain it
    hinted = (processor(settings[FUNCTION]) for processor in dialects.hooks("processor"))
    return spec.processor if spec else next(filter(None, hinted), MapSpec.processor)
