package nifiudf;

import java.lang.reflect.Array;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.sql.Blob;
import java.sql.Clob;
import java.sql.SQLException;
import java.sql.SQLXML;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.OffsetTime;
import java.time.ZoneId;
import java.time.ZonedDateTime;
import java.time.format.DateTimeFormatter;
import java.util.ArrayList;
import java.util.Base64;
import java.util.Collection;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.UUID;
import java.util.function.Function;
import org.apache.nifi.serialization.record.Record;

/** Java's values as JSON, and back. nifi_udf/services/values.py describes the form. */
final class Values {
    private static final DateTimeFormatter TIME = DateTimeFormatter.ofPattern("HH:mm:ss.SSSSSS");
    private static final DateTimeFormatter ZONED_TIME = DateTimeFormatter.ofPattern("HH:mm:ss.SSSSSSxxxxx");
    private static final DateTimeFormatter STAMP = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSS");
    private static final DateTimeFormatter ZONED_STAMP = DateTimeFormatter.ofPattern("uuuu-MM-dd HH:mm:ss.SSSSSSxxxxx");

    private Values() {
    }

    /** `other` encodes an object that Python has no type for. */
    static Object encode(Object value, Function<Object, Object> other) throws SQLException {
        if (value == null || value instanceof String || value instanceof Long || value instanceof Integer
                || value instanceof Boolean || value instanceof Short || value instanceof Byte
                || value instanceof BigInteger || value instanceof Character) {
            return value;
        } else if (value instanceof Double || value instanceof Float) {
            return Double.isFinite(((Number) value).doubleValue()) ? value : Map.of("float", value.toString());
        } else if (value instanceof BigDecimal number) {
            return Map.of("decimal", number.toString());
        } else if (value instanceof byte[] bytes) {
            return Map.of("bytes", Base64.getEncoder().encodeToString(bytes));
        } else if (value instanceof LocalDate) {
            return Map.of("date", value.toString());
        } else if (value instanceof LocalDateTime stamp) {
            return Map.of("datetime", STAMP.format(stamp));
        } else if (value instanceof OffsetDateTime stamp) {
            return Map.of("datetime", ZONED_STAMP.format(stamp));
        } else if (value instanceof LocalTime time) {
            return Map.of("time", TIME.format(time));
        } else if (value instanceof OffsetTime time) {
            return Map.of("time", ZONED_TIME.format(time));
        } else if (value instanceof UUID) {
            return Map.of("uuid", value.toString());
        } else if (value instanceof Map<?, ?> map) {
            Map<String, Object> entries = new LinkedHashMap<>();
            for (Map.Entry<?, ?> entry : map.entrySet()) {
                entries.put(String.valueOf(entry.getKey()), encode(entry.getValue(), other));
            }
            return Map.of("map", entries);
        } else if (value.getClass().isArray() && !(value instanceof Byte[])) {
            List<Object> items = new ArrayList<>();
            for (int i = 0; i < Array.getLength(value); i++) {
                items.add(encode(Array.get(value, i), other));
            }
            return items;
        }
        Object plain = plain(value);
        return plain == value ? other.apply(value) : encode(plain, other);
    }

    /** The same value in a class that `encode` knows, or else the value itself. */
    private static Object plain(Object value) throws SQLException {
        if (value instanceof Record record) {
            Map<String, Object> fields = new LinkedHashMap<>();
            record.getSchema().getFields().forEach(field -> fields.put(field.getFieldName(), record.getValue(field)));
            return fields;
        } else if (value instanceof Byte[] boxed) { // a record's bytes
            byte[] bytes = new byte[boxed.length];
            for (int i = 0; i < bytes.length; i++) {
                bytes[i] = boxed[i];
            }
            return bytes;
        } else if (value instanceof Collection<?> items) {
            return items.toArray();
        } else if (value instanceof java.sql.Date date) {
            return date.toLocalDate();
        } else if (value instanceof java.sql.Time time) {
            return time.toLocalTime();
        } else if (value instanceof java.util.Date date) {
            return date.toInstant();
        } else if (value instanceof Instant instant) {
            return instant.atZone(ZoneId.systemDefault());
        } else if (value instanceof ZonedDateTime stamp) {
            return stamp.toOffsetDateTime();
        } else if (value instanceof java.sql.Array array) {
            return array.getArray();
        } else if (value instanceof Blob blob) {
            return blob.length() == 0 ? new byte[0] : blob.getBytes(1, Math.toIntExact(blob.length()));
        } else if (value instanceof Clob clob) {
            return clob.length() == 0 ? "" : clob.getSubString(1, Math.toIntExact(clob.length()));
        }
        return value instanceof SQLXML xml ? xml.getString() : value;
    }

    /** A column of encoded values, with their tag written once if they share one. */
    static List<Object> column(List<Object> values) {
        Object shared = null;
        for (Object value : values) {
            Object tag = value instanceof Map<?, ?> tagged ? tagged.keySet().iterator().next()
                    : value instanceof List ? "mixed" : "";
            if (value != null) {
                shared = shared == null || shared.equals(tag) ? tag : "mixed";
            }
        }
        if (shared != null && !shared.equals("") && !shared.equals("mixed")) {
            Object tag = shared;
            values.replaceAll(value -> value == null ? null : ((Map<?, ?>) value).get(tag));
        }
        return List.of(shared == null ? "" : shared, values);
    }

    /** `objects` finds one that Python holds by its number. */
    static Object decode(Object value, Function<Object, Object> objects) {
        if (value instanceof List<?> items) {
            List<Object> decoded = new ArrayList<>();
            items.forEach(item -> decoded.add(decode(item, objects)));
            return decoded;
        }
        if (!(value instanceof Map<?, ?> tagged)) {
            return value instanceof BigInteger number ? new BigDecimal(number) : value;
        }
        String tag = (String) tagged.keySet().iterator().next();
        if (tagged.get(tag) instanceof Map<?, ?> entries) {
            Map<Object, Object> decoded = new LinkedHashMap<>();
            entries.forEach((key, each) -> decoded.put(key, decode(each, objects)));
            return decoded;
        }
        String text = (String) tagged.get(tag);
        boolean isZoned = text.indexOf('+') >= 0 || text.lastIndexOf('-') > text.indexOf(':');
        switch (tag) {
            case "float":
                return Double.valueOf(text);
            case "decimal":
                return new BigDecimal(text);
            case "bytes":
                return Base64.getDecoder().decode(text);
            case "date":
                return LocalDate.parse(text);
            case "time":
                return isZoned ? OffsetTime.parse(text) : LocalTime.parse(text);
            case "datetime":
                text = text.replace(' ', 'T');
                return isZoned ? OffsetDateTime.parse(text) : LocalDateTime.parse(text);
            case "uuid":
                return UUID.fromString(text);
            default:
                return objects.apply(text);
        }
    }
}
