"""The properties in a processor's dialog: the function's parameters, and those of ours that apply.

A parameter's property is listed, but stays a dynamic one. So its value is sensitive by NiFi's own
list of sensitive dynamic properties, which is saved with the flow and needs no script.
"""

import functools
import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from typing import Any

from nifiapi.properties import ExpressionLanguageScope, PropertyDependency, PropertyDescriptor

from nifi_udf.core.settings import Need, Property, Settings
from nifi_udf.host.internals import Node
from nifi_udf.host.parameters import Descriptor
from nifi_udf.host.properties import ADVANCED, DYNAMIC, SHOWN
from nifi_udf.host.secrets import annotated_as_secret, referring
from nifi_udf.host.services import FindsInterfaces
from nifi_udf.host.validation import Verdict
from nifi_udf.scripts.properties import CODE, CONFIG

# NiFi saves a default as if it had been typed in. After a restart or an import it would win over
# Config, and over a new default in the script. So this one's default lists the others'.
SAVED_DEFAULTS = Property(
    "Saved Defaults",
    "The parameters whose saved value is only their default.",
    str,
    needs=Need(ADVANCED, ("never",)),
)
_BEFORE_PARAMETERS = {each.name for each in CODE} - {CONFIG.name}


class Dialog:
    """`ours` are the processor's own properties, and `fixed` a named processor's parameters."""

    def __init__(
        self,
        ours: Sequence[Property[Any]],
        advanced: Collection[str],
        fixed: Sequence[PropertyDescriptor] = (),
    ) -> None:
        self._ours = ours
        self._advanced = advanced
        self._fixed = [
            _service(e.name, e.description, interface, required=e.required, dynamic=False)
            if (interface := e.controllerServiceDefinition)
            else e
            for e in fixed
        ]
        self._declared = {*(each.name for each in ours), *(each.name for each in fixed)}
        self._parameters: dict[str, Descriptor] = {}
        self._relevant: Collection[str] = ()
        # Sensitive even once deleted, as NiFi's history then records the old value.
        self._held_secrets: set[str] = set()

    @property
    def secrets(self) -> set[str]:
        """The parameters that the script declares as secret."""
        return {each.name for each in self._parameters.values() if each.sensitive}

    def descriptors(self, node: Node | None) -> list[PropertyDescriptor]:
        """NiFi asks after each change to a property, and before it shows any value."""
        if not node:
            return [*self._fixed, *(_descriptor(each) for each in self._ours)]
        sensitive = self._keep_sensitive(node)
        listed = [
            self._parameter(each, node, each.name in sensitive)
            for each in self._parameters.values()
            # A cluster can't show a processor if its nodes list different properties.
            if each.name in node.values or not node.is_clustered
        ]
        ours = [_descriptor(replace(e, needs=self._need(e, node.values))) for e in self._ours]
        if any(each.required or each.controllerServiceDefinition for each in listed):
            # NiFi would stop at the invalid property, and we would miss an edit that removes it.
            always_set = _descriptor.__wrapped__(ADVANCED)
            always_set.validators = [node.custom_validator()]
            ours = [always_set if each.name == ADVANCED.name else each for each in ours]
        defaults = {each.name: each.defaultValue for each in listed if each.name not in node.values}
        if defaults := {name: text for name, text in defaults.items() if text is not None}:
            ours.append(_descriptor(replace(SAVED_DEFAULTS, default=json.dumps(defaults))))
        split = sum(each.name in _BEFORE_PARAMETERS for each in ours)
        return [*self._fixed, *ours[:split], *listed, *ours[split:]]

    def dynamic_descriptor(self, name: str) -> PropertyDescriptor:
        if name == SAVED_DEFAULTS.name:
            return _descriptor(SAVED_DEFAULTS)
        known = self._parameters.get(name)
        if known and known.service:
            return _service(name, known.description, known.service)
        return _dynamic(
            name,
            known.description if known else DYNAMIC,
            sensitive=name in self._held_secrets or bool(known and known.sensitive),
        )

    def follow(self, verdict: Verdict, context: Any, node: Node) -> str:
        """Take up what a validation has found. Gives what else makes the processor invalid."""
        if verdict.parameters is None:  # a broken script keeps its properties, and requires none
            parameters = [each._replace(required=False) for each in self._parameters.values()]
        else:
            parameters, self._relevant = list(verdict.parameters), verdict.relevant
        for name, text in _saved_defaults(context).items():
            node.unset(name, text)
        services = {each.name: each.service for each in parameters if each.service}
        are_new = services != {e.name: e.service for e in self._parameters.values() if e.service}
        self._parameters = {each.name: each for each in parameters}
        now = {each.name: each for each in self.descriptors(node)}
        is_outdated = any(
            (old.required and not (old.name in now and now[old.name].required))
            or (old.name in now and now[old.name].sensitive and not old.sensitive)
            for old in context.getProperties()
            if old.dynamic
        )
        node.refresh(validate_again=is_outdated or are_new)
        for old in () if are_new else context.getProperties():
            if old.name in services and old.controllerServiceDefinition is None:
                return (
                    f"{old.name!r} takes a {services[old.name]}, and this NiFi has no such service"
                )
        return ""

    def settings(self, context: Any) -> Settings:
        given = {key: value for key, value in context.getProperties().items() if value is not None}
        values = {key.name: value for key, value in given.items()}
        left_out = {
            name for name, text in _saved_defaults(context).items() if values.get(name) == text
        }
        left_out |= {e.name for e in self._ours if e.needs and not e.needs.is_met(values)}
        values = {name: text for name, text in values.items() if name not in left_out}
        literal = {each.name for each in self._ours if not each.expressions} | {
            each.name
            for each in self._fixed
            if each.expressionLanguageScope is ExpressionLanguageScope.NONE
        }
        return Settings(
            values,
            dynamic=tuple(sorted(values.keys() - {each.name for each in self._ours})),
            per_input=tuple(
                name
                for name in sorted(values.keys() - literal)
                if context.getProperty(name).isExpressionLanguagePresent() or "$${" in values[name]
            ),
            sensitive=tuple(sorted(k.name for k in given if k.sensitive and k.name in values)),
            services=tuple(
                k.name
                for k in given
                if k.controllerServiceDefinition is not None and k.name in values
            ),
            declared=(*(e.name for e in self._ours), *(e.name for e in self._fixed)),
        )

    def _keep_sensitive(self, node: Node) -> set[str]:
        """Add the secrets that are set to NiFi's list. Gives all names that must be sensitive."""
        secrets = self.secrets
        if unknown := node.values.keys() - self._parameters.keys() - self._declared:
            secrets |= unknown & annotated_as_secret(node.values)
        # NiFi refuses a sensitive property that refers to a plain NiFi parameter.
        secrets -= referring(node.values) - node.set_as_sensitive
        self._held_secrets |= secrets & node.values.keys()
        sensitive = secrets | self._held_secrets | node.set_as_sensitive | node.sensitive
        for name in (sensitive & node.values.keys()) - node.sensitive:
            node.mark_sensitive(name)
        return sensitive

    def _parameter(self, each: Descriptor, node: Node, sensitive: bool) -> PropertyDescriptor:
        if sensitive or node.is_clustered:
            each = each._replace(default=None, choices=[])
        value = node.values.get(each.name)
        if each.service:
            required = each.required and value is None
            return _service(each.name, each.description, each.service, required=required)
        return _dynamic(
            each.name,
            each.description,
            required=each.required and value is None,  # NiFi can't remove a required property
            sensitive=sensitive,
            default_value=each.default,
            allowable_values=tuple(each.choices)
            if each.choices and value in (None, *each.choices)
            else None,
        )

    def _need(self, each: Property[Any], values: Mapping[str, str]) -> Need | None:
        """What one of our properties must wait for before it is shown."""
        if values.get(each.name, each.default) != each.default:
            return None
        if each.name in self._relevant and (not each.needs or each.needs.is_met(values)):
            return None
        return each.needs or (Need(ADVANCED, (SHOWN,)) if each.name in self._advanced else None)


def _saved_defaults(context: Any) -> dict[str, str]:
    """The values that count as unset, with that of Saved Defaults itself."""
    # Since NiFi 2.7, the Python context leaves hidden properties out.
    text = context.java_context.getAllProperties().get(SAVED_DEFAULTS.name)
    return json.loads(text) | {SAVED_DEFAULTS.name: text} if text else {}


class _BuiltOnce(FindsInterfaces):
    """Keeps its Java twin, which takes some fifty calls to build. NiFi asks at each validation."""

    _in_java: Any = None

    def to_java_descriptor(self, *arguments: Any, **options: Any) -> Any:
        if self._in_java is None:
            self._in_java = super().to_java_descriptor(*arguments, **options)
        return self._in_java


@functools.lru_cache(maxsize=1024)
def _dynamic(
    name: str, description: str, allowable_values: tuple[str, ...] | None = None, **options: Any
) -> PropertyDescriptor:
    return _BuiltOnce(
        name,
        description,
        dynamic=True,
        allowable_values=list(allowable_values) if allowable_values else None,
        expression_language_scope=ExpressionLanguageScope.FLOWFILE_ATTRIBUTES,
        **options,
    )


@functools.lru_cache(maxsize=1024)
def _service(
    name: str, description: str, interface: str, *, required: bool = False, dynamic: bool = True
) -> PropertyDescriptor:
    return _BuiltOnce(
        name, description, required, dynamic=dynamic, controller_service_definition=interface
    )


@functools.lru_cache(maxsize=1024)
def _descriptor(declared: Property[Any]) -> PropertyDescriptor:
    scopes, need = ExpressionLanguageScope, declared.needs
    return _BuiltOnce(
        declared.name,
        declared.description,
        required=bool(declared.default),
        sensitive=declared.sensitive,
        controller_service_definition=declared.service or None,
        default_value=declared.default or None,
        allowable_values=list(declared.choices) or None,
        dependencies=[PropertyDependency(_descriptor(need.other), *need.values)] if need else None,
        expression_language_scope=scopes.FLOWFILE_ATTRIBUTES
        if declared.expressions
        else scopes.NONE,
    )
