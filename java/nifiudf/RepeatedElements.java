package nifiudf;

import java.util.Map;
import org.apache.nifi.serialization.record.DataType;
import org.apache.nifi.serialization.record.Record;
import org.apache.nifi.serialization.record.RecordField;
import org.apache.nifi.serialization.record.RecordSchema;
import org.apache.nifi.serialization.record.type.ArrayDataType;
import org.apache.nifi.serialization.record.type.ChoiceDataType;
import org.apache.nifi.serialization.record.type.MapDataType;
import org.apache.nifi.serialization.record.type.RecordDataType;

/**
 * Puts back what XMLReader loses. By its schema it keeps only the last of a repeated element, unless
 * the field is an array. With no regard to its schema it keeps all, but gives no types.
 */
final class RepeatedElements {
    private RepeatedElements() { }

    /** `typed` and `raw` are one element, read in those two ways. `typed` may be null. */
    static void restore(RecordSchema schema, Record typed, Record raw) {
        for (RecordField field : schema.getFields()) {
            Object own = typed == null ? null : typed.getValue(field);
            Object whole = restored(field.getFieldName(), field.getDataType(), own, raw.getValue(field));
            if (whole != own) {
                typed.setValue(field, whole);
            }
        }
    }

    @SuppressWarnings("unchecked")
    private static Object restored(String name, DataType type, Object typed, Object raw) {
        if (type instanceof ArrayDataType array) {
            Object[] all = raw instanceof Object[] several ? several : new Object[] {raw};
            // An item with none of the schema's fields is left out, and the others can't be paired.
            Object[] items = typed instanceof Object[] some && some.length == all.length ? some : new Object[all.length];
            for (int i = 0; i < all.length; i++) {
                items[i] = restored(name, array.getElementType(), items[i], all[i]);
            }
        } else if (raw instanceof Object[]) {
            if (type instanceof ChoiceDataType && typed != null) {
                return raw; // the reader gives a choice no type either
            }
            throw new IllegalArgumentException("The element '" + name + "' is repeated, and only the last "
                    + "would be read; make it an array in the reader's schema");
        } else if (raw instanceof Record element && type instanceof RecordDataType record && record.getChildSchema() != null) {
            restore(record.getChildSchema(), typed instanceof Record own ? own : null, element);
        } else if (raw instanceof Record element && type instanceof MapDataType map && typed instanceof Map<?, ?> own) {
            ((Map<String, Object>) own).replaceAll((key, value) -> restored(key, map.getValueType(), value, element.getValue(key)));
        }
        return typed;
    }
}
