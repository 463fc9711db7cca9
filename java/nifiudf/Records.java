package nifiudf;

import static java.nio.file.StandardOpenOption.DELETE_ON_CLOSE;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.BufferedOutputStream;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import org.apache.nifi.controller.ControllerService;
import org.apache.nifi.logging.ComponentLog;
import org.apache.nifi.serialization.MalformedRecordException;
import org.apache.nifi.serialization.RecordReader;
import org.apache.nifi.serialization.RecordReaderFactory;
import org.apache.nifi.serialization.RecordSetWriter;
import org.apache.nifi.serialization.RecordSetWriterFactory;
import org.apache.nifi.serialization.record.Record;
import org.apache.nifi.serialization.record.RecordSchema;

/**
 * Runs a Record Reader or a Record Writer over a whole table. It decides nothing. Each method finds
 * its input in the file at `path`, and appends its output to that file.
 */
public final class Records {
    private static final int BUFFER = 1 << 16;

    /** From content to blocks. Gives only the schema if that has more than `maxFields`. */
    public Map<String, Object> read(ControllerService service, ComponentLog log, String path,
            Map<String, String> attributes, Number maxFields, boolean isXml) throws Exception {
        RecordReaderFactory factory = (RecordReaderFactory) service;
        try (Exchange file = new Exchange(path);
                RecordReader reader = factory.createRecordReader(attributes, file.in(), file.size, log);
                RecordReader raw = isXml ? factory.createRecordReader(attributes, file.in(), file.size, log) : null) {
            RecordType.Description description = new RecordType.Description(maxFields.intValue());
            Map<String, Object> schema = description.of(reader.getSchema());
            RecordBlocks blocks = new RecordBlocks();
            List<Object> layouts = new ArrayList<>(); // each with the number of its first block
            int written = 0;
            int columns = 0;
            long count = 0;
            for (boolean more = !description.isCut(); more; ) {
                Record record = next(reader, raw, ++count);
                more = record != null;
                if (!more || blocks.add(record)) {
                    if (columns < blocks.columnCount()) {
                        columns = blocks.columnCount();
                        layouts.add(List.of(written, blocks.layout()));
                    }
                    blocks.flush(file.out);
                    written++;
                }
            }
            return Map.of("schema", schema, "layouts", layouts, "found", blocks.layout());
        }
    }

    private static Record next(RecordReader reader, RecordReader raw, long number) throws MalformedRecordException {
        try {
            Record record = reader.nextRecord(true, true);
            if (record != null && raw != null) {
                RepeatedElements.restore(record.getSchema(), record, raw.nextRecord(false, false));
            }
            return record;
        } catch (IOException | MalformedRecordException | RuntimeException error) {
            throw new MalformedRecordException("at record " + number, error);
        }
    }

    /** From blocks to content. */
    public Map<String, Object> write(ControllerService service, ComponentLog log, String path,
            Map<String, String> attributes, Map<String, Object> type) throws Exception {
        RecordSetWriterFactory factory = (RecordSetWriterFactory) service;
        RecordType given = new RecordType(type);
        try (Exchange file = new Exchange(path)) {
            RecordSchema schema = factory.getSchema(attributes, given.schema);
            try (RecordSetWriter writer = factory.createWriter(log, schema, file.out, attributes)) {
                RecordBlocks.Source records = new RecordBlocks.Source(file.in(), given);
                writer.beginRecordSet();
                for (Record record; (record = records.next()) != null; ) {
                    writer.write(record);
                }
                Map<String, Object> result = new HashMap<>();
                result.put("attributes", new HashMap<>(writer.finishRecordSet().getAttributes()));
                result.put("mimeType", writer.getMimeType());
                result.put("fields", schema.getFieldNames());
                result.put("lacking", given.schema.getFieldNames().stream()
                        .filter(name -> schema.getField(name).isEmpty()).toList());
                return result;
            }
        }
    }

    /** A fault of the temporary file, which a service may wrap in an exception of its own. */
    public static final class FileFault extends IOException {
        private static final long serialVersionUID = 1;

        FileFault(IOException cause) {
            super(cause);
        }
    }

    /** The file. Services may close its streams at any time, so only this closes it. */
    private static final class Exchange implements AutoCloseable {
        final long size;
        final OutputStream out = new BufferedOutputStream(new Output(), BUFFER);
        private final FileChannel channel;

        Exchange(String path) throws FileFault {
            try {
                // DELETE_ON_CLOSE unlinks at once, so not even a kill leaves content behind.
                channel = FileChannel.open(Path.of(path), READ, WRITE, DELETE_ON_CLOSE);
                size = channel.size();
                channel.position(size);
            } catch (IOException error) {
                throw new FileFault(error);
            }
        }

        InputStream in() {
            return new Input();
        }

        @Override
        public void close() throws IOException {
            try (channel) {
                out.flush();
            }
        }

        /** A reader that infers its schema reads all, and then resets, whatever limit it gave. */
        private final class Input extends InputStream {
            private final ByteBuffer held = ByteBuffer.allocate(BUFFER).limit(0);
            private long fetched;
            private long marked;

            private boolean fill() throws FileFault {
                if (!held.hasRemaining() && fetched < size) {
                    try {
                        fetched += channel.read(held.clear().limit((int) Math.min(BUFFER, size - fetched)), fetched);
                    } catch (IOException error) {
                        throw new FileFault(error);
                    }
                    held.flip();
                }
                return held.hasRemaining();
            }

            @Override
            public int read() throws FileFault {
                return fill() ? held.get() & 0xFF : -1;
            }

            @Override
            public int read(byte[] target, int offset, int length) throws FileFault {
                int done = 0;
                while (done < length && fill()) {
                    int count = Math.min(length - done, held.remaining());
                    held.get(target, offset + done, count);
                    done += count;
                }
                return done == 0 && length > 0 ? -1 : done;
            }

            @Override
            public int available() {
                return (int) Math.min(Integer.MAX_VALUE, size - fetched + held.remaining());
            }

            @Override
            public boolean markSupported() {
                return true;
            }

            @Override
            public void mark(int limit) {
                marked = fetched - held.remaining();
            }

            @Override
            public void reset() {
                fetched = marked;
                held.limit(0);
            }
        }

        private final class Output extends OutputStream {
            @Override
            public void write(int value) throws FileFault {
                write(new byte[] {(byte) value}, 0, 1);
            }

            @Override
            public void write(byte[] source, int offset, int length) throws FileFault {
                try {
                    for (ByteBuffer rest = ByteBuffer.wrap(source, offset, length); rest.hasRemaining(); ) {
                        channel.write(rest);
                    }
                } catch (IOException error) {
                    throw new FileFault(error);
                }
            }
        }
    }
}
