package nifiudf;

import static java.nio.charset.StandardCharsets.UTF_8;

import java.io.BufferedOutputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.io.OutputStream;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import org.apache.nifi.components.PropertyValue;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.Relationship;

/**
 * Moves batches of FlowFiles between NiFi's session and two files. It decides nothing.
 * The files' layout is described in nifi_udf/host/handover.py.
 */
public final class Mover {
    private static final byte FIELD = (byte) 0xFF;
    private static final byte RECORD = (byte) 0xFE;
    private static final byte ABSENT = (byte) 0xFD;
    private static final long LARGE = 1 << 20; // content above this crosses only when Python asks
    private static final String FAILURE = "failure";
    private static final Relationship ORIGINAL =
            new Relationship.Builder().name("original").autoTerminateDefault(true).build();

    private final Set<FileChannel> openFiles = ConcurrentHashMap.newKeySet();

    /** Fails on a NiFi whose classes are not as expected, so making one is the probe. */
    public Mover() throws ReflectiveOperationException {
        Internals.probeInput();
    }

    /**
     * Writes the proxy's FlowFile, and those that wait behind it, to the inputs file.
     * `countLarge` says whether large content counts towards `maxBytes`.
     */
    public Batch take(Object input, ProcessContext context, String evaluatedNames, int maxCount,
            long maxBytes, boolean countLarge, String inputsPath, String outputsPath) throws Exception {
        Batch batch = new Batch(Internals.session(input), context);
        try {
            batch.fill(Internals.flowFile(input), maxCount, maxBytes, countLarge);
            batch.outputs = batch.open(outputsPath, StandardOpenOption.READ);
            batch.contents = batch.open(inputsPath, StandardOpenOption.WRITE);
            batch.export(evaluatedNames);
        } catch (Throwable error) {
            batch.close();
            throw error;
        }
        return batch;
    }

    /** Closes the open files when Python ends, so that they free the disk at once. */
    public void closeFilesWhenEnded(long pid) {
        ProcessHandle.of(pid).orElseThrow().onExit().thenRun(() -> {
            for (FileChannel file : openFiles) {
                try {
                    file.close();
                } catch (IOException alreadyLost) {
                    // nothing more to free
                }
            }
        });
    }

    private static long sizeWithAttributes(FlowFile flowFile, boolean countLarge) {
        long size = countLarge || flowFile.getSize() <= LARGE ? flowFile.getSize() : 0;
        for (Map.Entry<String, String> attribute : flowFile.getAttributes().entrySet()) {
            size += attribute.getKey().length() + attribute.getValue().length();
        }
        return size;
    }

    private static Relationship relationship(String name) {
        return new Relationship.Builder().name(name).build();
    }

    /** One outgoing FlowFile. An offset of -1 keeps the input's content. */
    private static final class Emission {
        String relationship;
        long offset;
        long size;
        final Map<String, String> attributes = new HashMap<>();
        final Set<String> removed = new HashSet<>();
        FlowFile flowFile;
    }

    public final class Batch implements InvocationHandler {
        private final ProcessContext context;
        private final List<FlowFile> inputs = new ArrayList<>();
        private final List<List<Emission>> plans = new ArrayList<>();
        private final List<FileChannel> files = new ArrayList<>();
        private ProcessSession session;
        private byte[] buffer = new byte[1 << 17];
        private long bufferedFrom; // the stretch of the outputs file that the buffer holds
        private long bufferedTo;
        private FileChannel contents;
        private FileChannel outputs;
        private FlowFile guard;

        private Batch(ProcessSession session, ProcessContext context) {
            this.session = session;
            this.context = context;
        }

        private FileChannel open(String path, StandardOpenOption mode) throws IOException {
            // DELETE_ON_CLOSE unlinks at once, so not even a kill leaves content behind.
            FileChannel file = FileChannel.open(Path.of(path), mode, StandardOpenOption.DELETE_ON_CLOSE);
            files.add(file);
            openFiles.add(file);
            return file;
        }

        /** Takes one FlowFile at a time, as only then does NiFi serve its connections in turn. */
        private void fill(FlowFile head, int maxCount, long maxBytes, boolean countLarge) {
            inputs.add(head);
            long bytes = sizeWithAttributes(head, countLarge);
            synchronized (context) { // or concurrent tasks would queue up at each FlowFile
                for (FlowFile next; inputs.size() < maxCount && bytes < maxBytes && (next = session.get()) != null; ) {
                    inputs.add(next);
                    bytes += sizeWithAttributes(next, countLarge);
                }
            }
            // If Python dies, the proxy sends its FlowFile to failure. Another that is still
            // unrouted makes that commit fail, and so roll back.
            guard = inputs.size() == 1 ? session.create() : null;
        }

        private void export(String evaluatedNames) throws IOException {
            DataOutputStream out = new DataOutputStream(
                    new BufferedOutputStream(Channels.newOutputStream(contents), buffer.length));
            long contentSize = 0;
            for (FlowFile input : inputs) {
                contentSize += input.getSize() <= LARGE ? exportContent(input, out) : 0;
            }
            List<PropertyValue> expressions = evaluatedNames.lines().map(context::getProperty).toList();
            for (FlowFile input : inputs) {
                writeField(out, Long.toString(input.getSize()));
                for (PropertyValue expression : expressions) {
                    String value;
                    try {
                        value = expression.evaluateAttributeExpressions(input).getValue();
                    } catch (RuntimeException | StackOverflowError error) {
                        out.write(ABSENT);
                        value = error.toString();
                    }
                    writeField(out, value == null ? "" : value);
                }
                for (Map.Entry<String, String> attribute : input.getAttributes().entrySet()) {
                    writeField(out, attribute.getKey());
                    writeField(out, attribute.getValue());
                }
                out.write(RECORD);
            }
            out.writeLong(contentSize);
            out.flush();
        }

        /** Appends a large content to the inputs file, and gives its offset. */
        public synchronized long exportLarge(int index) throws IOException {
            long offset = contents.position();
            exportContent(inputs.get(index), Channels.newOutputStream(contents));
            return offset;
        }

        private long exportContent(FlowFile input, OutputStream out) throws IOException {
            long size = 0;
            try (InputStream in = session.read(input)) {
                for (int read; (read = in.read(buffer)) > 0; size += read) {
                    out.write(buffer, 0, read);
                }
            }
            return size;
        }

        private void writeField(OutputStream out, String text) throws IOException {
            out.write(text.getBytes(UTF_8));
            out.write(FIELD);
        }

        /** Removes attributes from inputs, before any copy of them is made. Both lists are lines. */
        public void removeAttributes(String indexes, String names) {
            indexes.lines().map(Integer::parseInt).forEach(index -> inputs.set(
                    index, session.removeAllAttributes(inputs.get(index), Set.of(names.split("\n")))));
        }

        /** Reads the manifest at the offset, and gives what transform() must return. */
        public synchronized Object result(long manifestOffset, String counters, String penalized)
                throws Exception {
            contents.close();
            penalized.lines().forEach(index -> session.penalize(inputs.get(Integer.parseInt(index))));
            counters.lines().map(line -> line.split("=")).forEach(
                    counter -> session.adjustCounter(counter[0], Long.parseLong(counter[1]), false));
            inputs.forEach(input -> plans.add(new ArrayList<>(1)));
            byte[] manifest = Channels.newInputStream(outputs.position(manifestOffset)).readAllBytes();
            List<String> fields = new ArrayList<>();
            List<String> earlier = List.of();
            for (int start = 0, end = 0; end < manifest.length; end++) {
                if (manifest[end] == FIELD || manifest[end] == RECORD) {
                    String field = manifest[start] == ABSENT ? null : new String(manifest, start, end - start, UTF_8);
                    // Outputs mostly repeat names and values, and NiFi keeps them while they are queued.
                    String above = fields.size() < earlier.size() ? earlier.get(fields.size()) : null;
                    fields.add(field != null && field.equals(above) ? above : field);
                    start = end + 1;
                    if (manifest[end] == RECORD) {
                        plans.get(Integer.parseInt(fields.get(0))).add(emission(fields));
                        earlier = fields;
                        fields = new ArrayList<>(earlier.size());
                    }
                }
            }
            if (guard != null) {
                session.remove(guard);
            }
            derive(inputs.get(0), plans.get(0));
            if (head().relationship.equals(FAILURE)) {
                change(head()); // the proxy doesn't ask for a failure's contents
            }
            return Internals.result(this);
        }

        private Emission emission(List<String> fields) {
            Emission emission = new Emission();
            emission.relationship = fields.get(1);
            emission.offset = Long.parseLong(fields.get(2));
            emission.size = Long.parseLong(fields.get(3));
            for (int i = 4; i < fields.size(); i += 2) {
                if (fields.get(i + 1) == null) {
                    emission.removed.add(fields.get(i));
                } else {
                    emission.attributes.put(fields.get(i), fields.get(i + 1));
                }
            }
            return emission;
        }

        /**
         * NiFi's proxy settles the batch's first FlowFile itself. It calls getContents() after it
         * has cloned that for `original`, and free() after it has transferred it. Settling the
         * rest only then keeps the batch in order.
         */
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Exception {
            switch (method.getName()) {
                case "getRelationship":
                    return head().relationship;
                case "getAttributes":
                    return head().attributes;
                case "getContents":
                    change(head());
                    return null;
                case "free":
                    try {
                        settleRest();
                    } finally {
                        close();
                    }
                    return null;
                default:
                    return method.invoke(this, arguments);
            }
        }

        private Emission head() {
            return plans.get(0).get(0);
        }

        private void settleRest() {
            plans.get(0).stream().skip(1).forEach(this::send);
            boolean keepOriginals = !context.isAutoTerminated(ORIGINAL);
            for (int i = 1; i < inputs.size(); i++) {
                FlowFile input = inputs.get(i);
                List<Emission> plan = plans.get(i);
                if (plan.isEmpty()) {
                    Internals.putBack(session, input);
                    continue;
                }
                if (keepOriginals && !plan.get(0).relationship.equals(FAILURE)) {
                    session.transfer(session.clone(input), ORIGINAL);
                }
                derive(input, plan);
                plan.forEach(this::send);
            }
        }

        /** Creates an input's further outputs, before the input itself changes into the first. */
        private void derive(FlowFile input, List<Emission> plan) {
            plan.get(0).flowFile = input;
            for (Emission child : plan.subList(1, plan.size())) {
                child.flowFile = child.offset < 0 ? session.clone(input) : session.create(input);
            }
        }

        private void send(Emission emission) {
            emission.flowFile = session.putAllAttributes(emission.flowFile, emission.attributes);
            change(emission);
            session.transfer(emission.flowFile, relationship(emission.relationship));
        }

        private void change(Emission emission) {
            if (!emission.removed.isEmpty()) {
                emission.flowFile = session.removeAllAttributes(emission.flowFile, emission.removed);
            }
            if (emission.offset >= 0) {
                emission.flowFile = session.write(emission.flowFile, out -> copy(emission, out));
            }
        }

        private void copy(Emission emission, OutputStream out) throws IOException {
            for (long at = emission.offset, end = at + emission.size; at < end; ) {
                if (at < bufferedFrom || at >= bufferedTo) {
                    // Outputs mostly lie in order, so one read serves many small ones.
                    int read = outputs.read(ByteBuffer.wrap(buffer), at);
                    if (read < 0) {
                        throw new EOFException("The outputs file is shorter than its manifest says");
                    }
                    bufferedFrom = at;
                    bufferedTo = at + read;
                }
                int count = (int) (Math.min(end, bufferedTo) - at);
                out.write(buffer, (int) (at - bufferedFrom), count);
                at += count;
            }
        }

        /** Frees all that the batch holds: py4j keeps the batch until Python's collector has run. */
        public synchronized void close() throws IOException {
            inputs.clear();
            plans.clear();
            session = null;
            buffer = null;
            for (FileChannel file : files) {
                openFiles.remove(file);
                file.close();
            }
        }
    }
}
