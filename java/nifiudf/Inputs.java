package nifiudf;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.IOException;
import java.io.InputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.nifi.components.PropertyValue;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.ProcessSession;

/** Writes an inputs file. Its layout is described in nifi_udf/host/handover.py. */
final class Inputs {
    static final long LARGE = 1 << 20; // content above this crosses only for a function that reads it
    static final byte FIELD = (byte) 0xFF;
    static final byte RECORD = (byte) 0xFE;
    static final byte ABSENT = (byte) 0xFD;
    private static final int HEADER = 3 * Long.BYTES;

    final FileChannel file;
    private final Map<Long, Long> largeOffsets = new HashMap<>(); // by the FlowFile's id
    private ByteBuffer buffer;

    Inputs(FileChannel file) {
        this.file = file;
    }

    /** `behind` counts the batch's further inputs. Large contents are written if `largeUpTo` allows. */
    void write(ProcessSession session, List<FlowFile> inputs, List<PropertyValue> expressions, int behind,
            long largeUpTo) throws IOException {
        buffer = ByteBuffer.allocate(Outputs.bufferSize(inputs.stream().mapToLong(FlowFile::getSize).sum()));
        buffer.position(HEADER);
        for (FlowFile input : inputs) {
            if (input.getSize() <= LARGE) {
                putContent(session, input);
            }
        }
        long manifest = file.position() + buffer.position();
        for (FlowFile input : inputs) {
            putRecord(input, expressions);
        }
        flush();
        file.write(buffer.putLong(manifest).putLong(file.position()).putLong(behind).flip(), 0);
        buffer.clear();
        for (FlowFile input : inputs) {
            if (input.getSize() > LARGE && input.getSize() <= largeUpTo) {
                offsetOfLarge(session, input);
            }
        }
    }

    /** Appends a large content, unless the file has it. */
    long offsetOfLarge(ProcessSession session, FlowFile input) throws IOException {
        if (!largeOffsets.containsKey(input.getId())) {
            long offset = file.position();
            buffer.clear(); // of what a failed copy has left
            synchronized (session) {
                putContent(session, input);
            }
            flush();
            largeOffsets.put(input.getId(), offset);
        }
        return largeOffsets.get(input.getId());
    }

    private void putContent(ProcessSession session, FlowFile input) throws IOException {
        try (InputStream in = session.read(input)) {
            for (int read; (read = in.read(buffer.array(), buffer.position(), room())) > 0; ) {
                buffer.position(buffer.position() + read);
                room();
            }
        }
    }

    private void putRecord(FlowFile input, List<PropertyValue> expressions) throws IOException {
        putField(Long.toString(input.getSize()));
        for (PropertyValue expression : expressions) {
            String value;
            try {
                value = expression.evaluateAttributeExpressions(input).getValue();
            } catch (RuntimeException | StackOverflowError error) {
                put(ABSENT);
                value = error.toString();
            }
            putField(value == null ? "" : value);
        }
        for (Map.Entry<String, String> attribute : input.getAttributes().entrySet()) {
            putField(attribute.getKey());
            putField(attribute.getValue());
        }
        put(RECORD);
    }

    private void putField(String text) throws IOException {
        byte[] bytes = text.getBytes(UTF_8);
        for (int at = 0, count; at < bytes.length; at += count) {
            count = Math.min(room(), bytes.length - at);
            buffer.put(bytes, at, count);
        }
        put(FIELD);
    }

    private void put(byte separator) throws IOException {
        room();
        buffer.put(separator);
    }

    /** The buffer's free space, which this makes if there is none. */
    private int room() throws IOException {
        if (!buffer.hasRemaining()) {
            flush();
        }
        return buffer.remaining();
    }

    private void flush() throws IOException {
        for (buffer.flip(); buffer.hasRemaining(); ) {
            file.write(buffer);
        }
        buffer.clear();
    }
}
