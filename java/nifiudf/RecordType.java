package nifiudf;

import java.util.ArrayList;
import java.util.Collections;
import java.util.HashMap;
import java.util.IdentityHashMap;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Locale;
import java.util.Map;
import java.util.Set;
import org.apache.nifi.serialization.SimpleRecordSchema;
import org.apache.nifi.serialization.record.DataType;
import org.apache.nifi.serialization.record.RecordField;
import org.apache.nifi.serialization.record.RecordFieldType;
import org.apache.nifi.serialization.record.RecordSchema;
import org.apache.nifi.serialization.record.SchemaIdentifier;
import org.apache.nifi.serialization.record.type.ArrayDataType;
import org.apache.nifi.serialization.record.type.ChoiceDataType;
import org.apache.nifi.serialization.record.type.DecimalDataType;
import org.apache.nifi.serialization.record.type.EnumDataType;
import org.apache.nifi.serialization.record.type.MapDataType;
import org.apache.nifi.serialization.record.type.RecordDataType;

/** NiFi's record types to and from the plain maps of nifi_udf/formats/record_services. */
final class RecordType {
    final List<RecordType> children;
    final RecordSchema schema;
    private final Map<?, ?> keys;

    RecordType(Map<?, ?> keys) {
        this.keys = keys;
        this.children = list("children").stream().map(child -> new RecordType((Map<?, ?>) child)).toList();
        this.schema = text("type").equals("record") ? schema() : null;
    }

    boolean is(String key) {
        return Boolean.TRUE.equals(keys.get(key));
    }

    String text(String key) {
        return (String) keys.get(key);
    }

    Long number(String key) {
        return keys.get(key) instanceof Number number ? number.longValue() : null;
    }

    private List<?> list(String key) {
        return keys.get(key) instanceof List<?> list ? list : List.of();
    }

    private List<String> texts(String key) {
        return list(key).stream().map(String.class::cast).toList();
    }

    private RecordSchema schema() {
        List<RecordField> fields = children.stream().map(each -> new RecordField(each.text("name"),
                each.dataType(), new LinkedHashSet<>(each.texts("aliases")), each.is("nullable"))).toList();
        Long version = number("version");
        SchemaIdentifier identifier = SchemaIdentifier.builder().name(text("registeredName")).id(number("id"))
                .version(version == null ? null : version.intValue()).schemaVersionId(number("versionId"))
                .branch(text("branch")).build();
        SimpleRecordSchema made = text("text") == null ? new SimpleRecordSchema(fields, identifier)
                : new SimpleRecordSchema(fields, text("text"), text("format"), identifier);
        made.setSchemaName(text("schemaName"));
        made.setSchemaNamespace(text("namespace"));
        return made;
    }

    private DataType dataType() {
        RecordType item = children.isEmpty() ? null : children.get(0);
        return switch (text("type")) {
            case "record" -> RecordFieldType.RECORD.getRecordDataType(schema);
            case "array" -> RecordFieldType.ARRAY.getArrayDataType(item.dataType(), item.is("nullable"));
            case "map" -> RecordFieldType.MAP.getMapDataType(item.dataType(), item.is("nullable"));
            case "choice" -> RecordFieldType.CHOICE.getChoiceDataType(children.stream().map(RecordType::dataType).toList());
            case "bytes" -> RecordFieldType.ARRAY.getArrayDataType(RecordFieldType.BYTE.getDataType());
            case "enum" -> RecordFieldType.ENUM.getEnumDataType(texts("symbols"));
            case "decimal" -> RecordFieldType.DECIMAL.getDecimalDataType(number("precision").intValue(), number("scale").intValue());
            default -> RecordFieldType.of(text("type")).getDataType();
        };
    }

    /** Describes one schema. It leaves out the fields past `limit`, and a record's within itself. */
    static final class Description {
        private final Set<RecordSchema> around = Collections.newSetFromMap(new IdentityHashMap<>());
        private int left;

        Description(int limit) {
            left = limit;
        }

        boolean isCut() {
            return left < 0;
        }

        Map<String, Object> of(RecordSchema schema) {
            Map<String, Object> keys = of(RecordFieldType.RECORD.getRecordDataType(schema));
            schema.getSchemaFormat().ifPresent(format -> {
                keys.put("format", format);
                keys.put("text", schema.getSchemaText().orElse(null));
            });
            SchemaIdentifier identifier = schema.getIdentifier() == null ? SchemaIdentifier.EMPTY : schema.getIdentifier();
            identifier.getName().ifPresent(name -> keys.put("registeredName", name));
            identifier.getIdentifier().ifPresent(id -> keys.put("id", id));
            identifier.getVersion().ifPresent(version -> keys.put("version", version));
            identifier.getSchemaVersionId().ifPresent(id -> keys.put("versionId", id));
            identifier.getBranch().ifPresent(branch -> keys.put("branch", branch));
            return keys;
        }

        private Map<String, Object> of(DataType type) {
            List<Object> children = new ArrayList<>();
            String name = type == null ? "string" : type.getFieldType().name().toLowerCase(Locale.ROOT);
            Map<String, Object> keys = new HashMap<>(Map.of("type", name, "children", children));
            if (type instanceof ArrayDataType array) {
                if (RecordFieldType.BYTE.getDataType().equals(array.getElementType())) {
                    keys.put("type", "bytes");
                } else {
                    children.add(named("item", array.getElementType(), array.isElementsNullable()));
                }
            } else if (type instanceof MapDataType map) {
                children.add(named("value", map.getValueType(), map.isValuesNullable()));
            } else if (type instanceof ChoiceDataType choice) {
                choice.getPossibleSubTypes().forEach(each -> children.add(of(each)));
            } else if (type instanceof EnumDataType symbols) {
                keys.put("symbols", symbols.getEnums() == null ? List.of() : symbols.getEnums());
            } else if (type instanceof DecimalDataType decimal) {
                keys.putAll(Map.of("precision", decimal.getPrecision(), "scale", decimal.getScale()));
            } else if (type instanceof RecordDataType record && record.getChildSchema() != null) {
                addFields(record.getChildSchema(), keys, children);
            }
            return keys;
        }

        private void addFields(RecordSchema schema, Map<String, Object> keys, List<Object> children) {
            schema.getSchemaName().ifPresent(name -> keys.put("schemaName", name));
            schema.getSchemaNamespace().ifPresent(name -> keys.put("namespace", name));
            if (around.add(schema)) {
                for (RecordField field : schema.getFields()) {
                    if (--left >= 0) {
                        // A writer puts a field's default in the place of a null.
                        boolean keepsNull = field.isNullable() && field.getDefaultValue() == null;
                        Map<String, Object> child = named(field.getFieldName(), field.getDataType(), keepsNull);
                        child.put("aliases", List.copyOf(field.getAliases()));
                        children.add(child);
                    }
                }
                around.remove(schema);
            }
        }

        private Map<String, Object> named(String name, DataType type, boolean nullable) {
            Map<String, Object> keys = of(type);
            keys.putAll(Map.of("name", name, "nullable", nullable));
            return keys;
        }
    }
}
