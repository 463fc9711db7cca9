package nifiudf;

import static java.nio.ByteOrder.LITTLE_ENDIAN;
import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.math.BigDecimal;
import java.math.BigInteger;
import java.nio.ByteBuffer;
import java.sql.Time;
import java.sql.Timestamp;
import java.time.Instant;
import java.time.LocalDate;
import java.time.LocalDateTime;
import java.time.LocalTime;
import java.time.OffsetDateTime;
import java.time.ZoneId;
import java.time.ZoneOffset;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.BitSet;
import java.util.Collection;
import java.util.Iterator;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.function.IntFunction;
import java.util.function.IntPredicate;
import org.apache.nifi.serialization.record.MapRecord;
import org.apache.nifi.serialization.record.Record;
import org.apache.nifi.serialization.record.RecordField;
import org.apache.nifi.serialization.record.RecordSchema;

/**
 * Turns records into blocks and back. A block is one Arrow IPC message, with one struct column.
 * Its layout is described in nifi_udf/formats/record_services/__init__.py.
 */
final class RecordBlocks {
    private static final int BLOCK_BYTES = 2 << 20;
    private static final int BLOCK_ROWS = 65_536;

    private final Column root = new Column("", "record");
    private int columns = 1;
    private int rows;
    private long filled;

    /** Gives whether the block is full. */
    boolean add(Record record) {
        root.set(rows++, record);
        filled += 4L * columns; // a null takes room too
        return rows >= BLOCK_ROWS || filled >= BLOCK_BYTES;
    }

    /** The columns that have had a value so far. They only ever grow in number. */
    Map<String, Object> layout() {
        return root.layout();
    }

    int columnCount() {
        return columns;
    }

    /** Writes the records that were added since the last call. */
    void flush(OutputStream out) throws IOException {
        List<long[]> nodes = new ArrayList<>();
        List<byte[]> buffers = new ArrayList<>();
        root.drain(rows, nodes, buffers);
        // Arrow's Message and RecordBatch, as flatbuffers: each table follows its list of offsets.
        int size = 88 + 16 * (nodes.size() + buffers.size());
        ByteBuffer head = ByteBuffer.allocate(8 + size).order(LITTLE_ENDIAN).putInt(-1).putInt(size);
        head.putInt(16).asShortBuffer().put(new short[] {12, 24, 16, 18, 4, 8});
        head.position(8 + 16).putInt(12).putInt(36);
        head.putLong(buffers.stream().mapToLong(each -> padded(each.length)).sum());
        head.putShort((short) 4).put((byte) 3); // version 5, a record batch
        head.position(8 + 40).asShortBuffer().put(new short[] {10, 20, 8, 4, 16});
        head.position(8 + 56).putInt(16).putInt(16).putLong(rows).putInt(12 + 16 * nodes.size());
        head.putInt(nodes.size());
        nodes.forEach(node -> head.putLong(node[0]).putLong(node[1]));
        head.putInt(0).putInt(buffers.size());
        long offset = 0;
        for (byte[] buffer : buffers) {
            head.putLong(offset).putLong(buffer.length);
            offset += padded(buffer.length);
        }
        out.write(head.array());
        for (byte[] buffer : buffers) {
            out.write(buffer);
            out.write(new byte[padded(buffer.length) - buffer.length]);
        }
        rows = 0;
        filled = 0;
    }

    private static int padded(int size) {
        return (size + 7) & -8;
    }

    /** Goes by the value's class, as a reader's values needn't have the types of its schema. */
    private static Object plain(Object value) {
        return switch (value) {
            case String text -> text;
            case BigInteger number -> new BigDecimal(number);
            case Float number -> Double.valueOf(number.toString()); // 0.1, as NiFi writes it
            case java.sql.Date date -> date.toLocalDate();
            case Time time -> LocalTime.ofInstant(Instant.ofEpochMilli(time.getTime()), ZoneId.systemDefault());
            case java.util.Date moment -> moment.toInstant();
            case LocalDateTime moment -> moment.atZone(ZoneId.systemDefault()).toInstant();
            case OffsetDateTime moment -> moment.toInstant();
            case Collection<?> items -> plain(items.toArray());
            case Object[] items when items.length > 0 && Arrays.stream(items).allMatch(Byte.class::isInstance) -> {
                byte[] bytes = new byte[items.length];
                for (int i = 0; i < bytes.length; i++) {
                    bytes[i] = (Byte) items[i];
                }
                yield bytes;
            }
            default -> value;
        };
    }

    private static String typeOf(Object plain) {
        return switch (plain) {
            case String text -> "string";
            case Double number -> "double";
            case BigDecimal number -> "decimal";
            case Number number when number instanceof Integer || number instanceof Long
                    || number instanceof Short || number instanceof Byte -> "long";
            case Boolean flag -> "boolean";
            case LocalDate date -> "date";
            case LocalTime time -> "time";
            case Instant moment -> moment.getNano() % 1000 == 0 ? "timestamp" : "nanos";
            case byte[] bytes -> "bytes";
            case Object[] items -> "array";
            case Record record -> "record";
            case Map<?, ?> map -> "map";
            default -> "string";
        };
    }

    /** One Arrow array in the making. A place that is never set is null. */
    private final class Column {
        private final String name;
        private final String type;
        private final Map<String, Column> children = new LinkedHashMap<>();
        private final BitSet valid = new BitSet();
        private final BitSet flags = new BitSet();
        private ByteBuffer data = ByteBuffer.allocate(0);
        private int[] ends = new int[1];
        private int endCount = 1;
        private int digits;
        private int scale;

        Column(String name, String type) {
            this.name = name;
            this.type = type;
        }

        private Column child(String childName, String childType) {
            Column child = children.get(childName);
            if (child == null) {
                children.put(childName, child = new Column(childName, childType));
                columns++;
            }
            return child;
        }

        private void put(String childName, int at, Object value) {
            Column choice = child(childName, "choice");
            if (value != null) {
                Object plain = plain(value);
                String own = typeOf(plain);
                choice.valid.set(at);
                choice.child(own, own).set(at, plain);
            }
        }

        private void set(int at, Object value) {
            valid.set(at);
            switch (type) {
                case "boolean" -> flags.set(at, (Boolean) value);
                case "long" -> setLong(at, ((Number) value).longValue());
                case "double" -> setLong(at, Double.doubleToRawLongBits((Double) value));
                case "date" -> setLong(at, ((LocalDate) value).toEpochDay());
                case "time" -> setLong(at, ((LocalTime) value).toNanoOfDay() / 1_000_000);
                case "timestamp" -> setMoment(at, (Instant) value, 1_000_000);
                case "nanos" -> setMoment(at, (Instant) value, 1_000_000_000);
                case "bytes" -> setBytes(at, (byte[]) value);
                case "string" -> setBytes(at, value.toString().getBytes(UTF_8));
                case "decimal" -> {
                    BigDecimal number = (BigDecimal) value;
                    digits = Math.max(digits, number.precision() - number.scale());
                    scale = Math.max(scale, number.scale());
                    setBytes(at, number.toString().getBytes(UTF_8));
                }
                case "array" -> {
                    Object[] items = (Object[]) value;
                    int next = extend(at, items.length);
                    put("item", next, null);
                    for (Object item : items) {
                        put("item", next++, item);
                    }
                }
                case "map" -> {
                    Map<?, ?> map = (Map<?, ?>) value;
                    int next = extend(at, map.size());
                    Column entries = child("entries", "record");
                    for (Map.Entry<?, ?> entry : map.entrySet()) {
                        entries.valid.set(next);
                        entries.put("key", next, String.valueOf(entry.getKey()));
                        entries.put("value", next++, entry.getValue());
                    }
                }
                default -> setRecord(at, (Record) value);
            }
        }

        private void setRecord(int at, Record record) {
            RecordSchema schema = record.getSchema();
            for (RecordField field : schema.getFields()) {
                put(field.getFieldName(), at, record.getValue(field));
            }
            if (!record.isDropUnknownFields()) {
                for (String other : record.getRawFieldNames()) {
                    if (schema.getField(other).isEmpty()) {
                        put(other, at, record.getValue(other));
                    }
                }
            }
        }

        private void setMoment(int at, Instant moment, long perSecond) {
            long whole = Math.multiplyExact(moment.getEpochSecond(), perSecond);
            setLong(at, Math.addExact(whole, moment.getNano() / (1_000_000_000 / perSecond)));
        }

        private void setLong(int at, long value) {
            room(8 * at + 8).putLong(8 * at, value);
            filled += 8;
        }

        private void setBytes(int at, byte[] bytes) {
            int start = extend(at, bytes.length);
            room(start + bytes.length).put(start, bytes);
        }

        private ByteBuffer room(int size) {
            if (size > data.capacity()) {
                data = ByteBuffer.wrap(Arrays.copyOf(data.array(), Math.max(size, 2 * data.capacity())));
                data.order(LITTLE_ENDIAN);
            }
            return data;
        }

        /** Gives a place so many items or bytes, and those skipped none. Gives where they start. */
        private int extend(int at, int count) {
            int start = ends[endCount - 1];
            if (at + 2 > ends.length) {
                ends = Arrays.copyOf(ends, 2 * at + 2);
            }
            Arrays.fill(ends, endCount, at + 1, start);
            ends[at + 1] = Math.addExact(start, count);
            endCount = at + 2;
            filled += count;
            return start;
        }

        private void drain(int length, List<long[]> nodes, List<byte[]> buffers) {
            nodes.add(new long[] {length, length - valid.cardinality()});
            buffers.add(Arrays.copyOf(valid.toByteArray(), (length + 7) / 8));
            int inner = length;
            switch (type) {
                case "record", "choice" -> { }
                case "boolean" -> buffers.add(Arrays.copyOf(flags.toByteArray(), (length + 7) / 8));
                case "string", "decimal", "bytes", "array", "map" -> {
                    inner = extend(length, 0);
                    ByteBuffer offsets = ByteBuffer.allocate(4 * length + 4).order(LITTLE_ENDIAN);
                    offsets.asIntBuffer().put(ends, 0, length + 1);
                    buffers.add(offsets.array());
                    if (children.isEmpty()) {
                        buffers.add(Arrays.copyOf(data.array(), inner));
                    }
                }
                default -> buffers.add(Arrays.copyOf(data.array(), 8 * length));
            }
            for (Column child : children.values()) {
                child.drain(inner, nodes, buffers);
            }
            valid.clear();
            flags.clear();
            data = ByteBuffer.allocate(0);
            endCount = 1;
        }

        private Map<String, Object> layout() {
            List<?> inner = children.values().stream().map(Column::layout).toList();
            return Map.of("name", name, "type", type, "precision", digits + scale, "scale", scale, "children", inner);
        }
    }

    /** The records of the blocks that Python has written for one schema. */
    static final class Source {
        private final InputStream in;
        private final RecordType root;
        private ByteBuffer head;
        private ByteBuffer body;
        private int nextBuffer;
        private IntFunction<Object> records;
        private long length;
        private int row;

        Source(InputStream in, RecordType root) {
            this.in = in;
            this.root = root;
        }

        /** Gives null at the end. */
        Record next() throws IOException {
            while (row == length) {
                ByteBuffer prefix = take(8);
                if (prefix.limit() == 0) {
                    return null;
                }
                head = take(prefix.getInt(4));
                int message = head.getInt(0);
                int batch = target(field(message, 2));
                body = take(Math.toIntExact(longField(message, 3)));
                length = longField(batch, 0);
                nextBuffer = target(field(batch, 2)) + 4;
                records = column(root);
                row = 0;
            }
            return (Record) records.apply(row++);
        }

        private ByteBuffer take(int size) throws IOException {
            return ByteBuffer.wrap(in.readNBytes(size)).order(LITTLE_ENDIAN);
        }

        /** Where a field of a flatbuffer's table lies; 0 if it has its default. */
        private int field(int table, int index) {
            int offsets = table - head.getInt(table);
            int offset = 4 + 2 * index < head.getShort(offsets) ? head.getShort(offsets + 4 + 2 * index) : 0;
            return offset == 0 ? 0 : table + offset;
        }

        private long longField(int table, int index) {
            return field(table, index) == 0 ? 0 : head.getLong(field(table, index));
        }

        private int target(int pointer) {
            return pointer + head.getInt(pointer);
        }

        private ByteBuffer buffer() {
            nextBuffer += 16;
            return body.slice((int) head.getLong(nextBuffer - 16), (int) head.getLong(nextBuffer - 8))
                    .order(LITTLE_ENDIAN);
        }

        private IntPredicate bits() {
            ByteBuffer bits = buffer();
            return at -> bits.limit() == 0 || (bits.get(at >> 3) >> (at & 7) & 1) == 1;
        }

        private IntFunction<Object> column(RecordType node) {
            IntPredicate valid = bits();
            IntFunction<?> values = values(node);
            return at -> valid.test(at) ? values.apply(at) : null;
        }

        private IntFunction<?> values(RecordType node) {
            String type = node.is("spelled") ? "string" : node.text("type");
            switch (type) {
                case "boolean":
                    return bits()::test;
                case "string", "enum", "uuid", "char":
                    return texts();
                case "decimal", "bigint":
                    IntFunction<String> texts = texts();
                    return type.equals("decimal") ? at -> new BigDecimal(texts.apply(at))
                            : at -> new BigInteger(texts.apply(at));
                case "bytes":
                    ByteBuffer ends = buffer();
                    ByteBuffer bytes = buffer();
                    return at -> items(ends, at, bytes::get);
                case "array", "map":
                    return lists(node, type.equals("map"));
                case "record", "choice":
                    return structs(node);
                default:
                    return numbers(node, type, buffer());
            }
        }

        private IntFunction<String> texts() {
            ByteBuffer ends = buffer();
            ByteBuffer bytes = buffer();
            return at -> {
                int start = ends.getInt(4 * at);
                return new String(bytes.array(), bytes.arrayOffset() + start, ends.getInt(4 * at + 4) - start, UTF_8);
            };
        }

        private static Object[] items(ByteBuffer ends, int at, IntFunction<?> item) {
            int start = ends.getInt(4 * at);
            Object[] items = new Object[ends.getInt(4 * at + 4) - start];
            Arrays.setAll(items, i -> item.apply(start + i));
            return items;
        }

        private IntFunction<?> lists(RecordType node, boolean isMap) {
            ByteBuffer ends = buffer();
            if (isMap) {
                buffer(); // entries are never null, nor are their keys
                buffer();
            }
            IntFunction<String> keys = isMap ? texts() : null;
            IntFunction<Object> item = column(node.children.get(0));
            return !isMap ? at -> items(ends, at, item) : at -> {
                Map<String, Object> map = new LinkedHashMap<>();
                for (int i = ends.getInt(4 * at); i < ends.getInt(4 * at + 4); i++) {
                    map.put(keys.apply(i), item.apply(i));
                }
                return map;
            };
        }

        private IntFunction<?> structs(RecordType node) {
            RecordSchema schema = node.schema;
            List<IntFunction<Object>> children = new ArrayList<>();
            node.children.forEach(child -> children.add(column(child)));
            if (schema == null) { // a choice has one child that isn't null
                return at -> children.stream().map(child -> child.apply(at))
                        .filter(value -> value != null).findFirst().orElse(null);
            }
            List<String> names = schema.getFieldNames();
            return at -> {
                Map<String, Object> values = LinkedHashMap.newLinkedHashMap(names.size());
                Iterator<String> name = names.iterator();
                children.forEach(child -> values.put(name.next(), child.apply(at)));
                return new MapRecord(schema, values);
            };
        }

        private static IntFunction<?> numbers(RecordType node, String type, ByteBuffer data) {
            long perSecond = type.equals("timestamp") ? node.number("perSecond") : 1;
            boolean isLocal = node.is("local");
            return at -> {
                long value = data.getLong(8 * at);
                return switch (type) {
                    case "byte" -> Byte.valueOf((byte) value);
                    case "short" -> Short.valueOf((short) value);
                    case "int" -> Integer.valueOf((int) value);
                    case "long" -> Long.valueOf(value);
                    case "float" -> Float.valueOf((float) Double.longBitsToDouble(value));
                    case "double" -> Double.valueOf(Double.longBitsToDouble(value));
                    case "date" -> java.sql.Date.valueOf(LocalDate.ofEpochDay(value));
                    case "time" -> new Time(LocalTime.ofNanoOfDay(value * 1_000_000).atDate(LocalDate.EPOCH)
                            .atZone(ZoneId.systemDefault()).toInstant().toEpochMilli());
                    default -> timestamp(Instant.ofEpochSecond(Math.floorDiv(value, perSecond),
                            Math.floorMod(value, perSecond) * (1_000_000_000 / perSecond)), isLocal);
                };
            };
        }

        /** One with no zone is a reading of the server's clock, as NiFi's readers take it. */
        private static Timestamp timestamp(Instant moment, boolean isLocal) {
            return isLocal ? Timestamp.valueOf(LocalDateTime.ofInstant(moment, ZoneOffset.UTC)) : Timestamp.from(moment);
        }
    }
}
