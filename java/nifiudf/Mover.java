package nifiudf;

import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;

import java.io.IOException;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.CompletableFuture;
import java.util.concurrent.CompletionException;
import java.util.concurrent.Executor;
import java.util.concurrent.Executors;
import nifiudf.Outputs.Emission;
import org.apache.nifi.components.PropertyValue;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.Relationship;

/**
 * Moves batches of FlowFiles between NiFi's session and Python. It decides nothing.
 *
 * <p>A batch crosses in parts, each through two files. While Python runs one part, another thread
 * imports the one before and exports the one after. A session isn't thread-safe, and NiFi's own
 * thread rolls it back if Python dies, so every other thread locks it.
 */
public final class Mover {
    private static final String FAILURE = "failure";
    private static final Relationship ORIGINAL =
            new Relationship.Builder().name("original").autoTerminateDefault(true).build();

    private final OpenFiles files = new OpenFiles();
    private final Executor background =
            Executors.newCachedThreadPool(Thread.ofPlatform().daemon().name("nifi-udf mover").factory());

    /** Fails on a NiFi whose classes are not as expected, so making one is the probe. */
    public Mover() throws ReflectiveOperationException {
        Internals.probeInput();
    }

    public void closeFilesWhenEnded(long pid) {
        files.closeWhenEnded(pid);
    }

    /**
     * Takes the FlowFiles that wait behind the proxy's, and exports the first part.
     * `countLarge` says whether large content counts towards the bounds in bytes.
     * It is exported at once up to the size `largeUpTo`, and otherwise when Python asks.
     */
    public Batch take(Object input, ProcessContext context, String evaluatedNames, int maxCount, long maxBytes,
            int partCount, long partBytes, boolean countLarge, long largeUpTo, String inputsPath,
            String outputsPath) throws Exception {
        Batch batch = new Batch(Internals.session(input), context, evaluatedNames);
        try {
            synchronized (batch.session) {
                batch.fill(Internals.flowFile(input), maxCount, maxBytes, partCount, partBytes, countLarge);
                batch.export(batch.open(0, inputsPath, outputsPath), largeUpTo);
            }
        } catch (Throwable error) {
            batch.close();
            throw error;
        }
        return batch;
    }

    private static long sizeWithAttributes(FlowFile flowFile, boolean countLarge) {
        long size = countLarge || flowFile.getSize() <= Inputs.LARGE ? flowFile.getSize() : 0;
        for (Map.Entry<String, String> attribute : flowFile.getAttributes().entrySet()) {
            size += attribute.getKey().length() + attribute.getValue().length();
        }
        return size;
    }

    private static final class Part {
        final List<FlowFile> inputs = new ArrayList<>();
        List<List<Emission>> plans = List.of(); // for the first inputs; the others go back
        final List<FlowFile> originals = new ArrayList<>();
        int imported; // how many of the plans
        int behind; // how many inputs the later parts have
        Inputs inputsFile;
        Outputs outputsFile;
    }

    private interface Work {
        void run() throws IOException;
    }

    public final class Batch implements InvocationHandler {
        private final ProcessContext context;
        private final List<PropertyValue> expressions;
        private final boolean keepOriginals;
        private final List<Part> parts = new ArrayList<>();
        private ProcessSession session;
        private int running; // the part that Python has
        private CompletableFuture<Void> pending = CompletableFuture.completedFuture(null);
        private FlowFile guard;

        private Batch(ProcessSession session, ProcessContext context, String evaluatedNames) {
            this.session = session;
            this.context = context;
            expressions = evaluatedNames.lines().map(context::getProperty).toList();
            keepOriginals = !context.isAutoTerminated(ORIGINAL);
        }

        /** Takes one FlowFile at a time, as only then does NiFi serve its connections in turn. */
        private void fill(FlowFile head, int maxCount, long maxBytes, int partCount, long partBytes,
                boolean countLarge) {
            session.removeAllAttributes(head, (Set<String>) null); // throws after a rollback, unlike get()
            int count = 0;
            long bytes = 0;
            long bytesInPart = 0;
            synchronized (context) { // or concurrent tasks would queue up at each FlowFile
                for (FlowFile next = head; next != null;
                        next = ++count < maxCount && bytes < maxBytes ? session.get() : null) {
                    if (parts.isEmpty() || parts.getLast().inputs.size() >= partCount || bytesInPart >= partBytes) {
                        parts.add(new Part());
                        bytesInPart = 0;
                    }
                    parts.getLast().inputs.add(next);
                    long size = sizeWithAttributes(next, countLarge);
                    bytes += size;
                    bytesInPart += size;
                }
            }
            // If Python dies, the proxy sends its FlowFile to failure. Another that is still
            // unrouted makes that commit fail, and so roll back.
            guard = count == 1 ? session.create() : null;
            for (Part part : parts) {
                part.behind = count -= part.inputs.size();
            }
        }

        private Part open(int index, String inputsPath, String outputsPath) throws IOException {
            Part part = parts.get(index);
            part.inputsFile = new Inputs(files.open(inputsPath, WRITE));
            part.outputsFile = new Outputs(files.open(outputsPath, READ));
            return part;
        }

        private void export(Part part, long largeUpTo) throws IOException {
            part.inputsFile.write(session, part.inputs, expressions, part.behind, largeUpTo);
        }

        /** Begins to export the part after the running one. */
        public synchronized void exportNext(long largeUpTo, String inputsPath, String outputsPath)
                throws IOException {
            Part part = open(running + 1, inputsPath, outputsPath);
            later(() -> export(part, largeUpTo));
        }

        /** Gives the offset of a large content in the running part's inputs file. */
        public synchronized long exportLarge(int index) throws IOException {
            Part part = parts.get(running);
            return part.inputsFile.offsetOfLarge(session, part.inputs.get(index));
        }

        /** Removes attributes from inputs, before any copy of them is made. Both lists are lines. */
        public synchronized void removeAttributes(String indexes, String names) {
            synchronized (session) {
                inputsAt(indexes).forEach(input -> session.removeAllAttributes(input, Set.of(names.split("\n"))));
            }
        }

        public synchronized void penalize(String indexes) {
            synchronized (session) {
                inputsAt(indexes).forEach(session::penalize);
            }
        }

        private List<FlowFile> inputsAt(String indexes) {
            return indexes.lines().map(Integer::parseInt).map(parts.get(running).inputs::get).toList();
        }

        /** Ends the running part, and returns once the next is exported. */
        public synchronized void advance(long manifestOffset) {
            pending.join();
            Part part = parts.get(running++);
            later(() -> {
                files.close(part.inputsFile.file);
                part.plans = part.outputsFile.readPlans(manifestOffset);
                // The proxy must clone its own FlowFile before that changes, and a queue with no
                // prioritizer is in the order in which the contents were written.
                if (!keepOriginals) {
                    importPlans(part, part.plans.size());
                    files.close(part.outputsFile.file);
                }
            });
        }

        /** Ends the running part, which at -1 has no manifest. Gives what transform() must return. */
        public synchronized Object result(long manifestOffset, String counters) throws Exception {
            pending.join();
            Part part = parts.get(running);
            files.close(part.inputsFile.file);
            if (manifestOffset >= 0) {
                part.plans = part.outputsFile.readPlans(manifestOffset);
            }
            synchronized (session) {
                Outputs.count(session, counters);
                if (head().relationship.equals(FAILURE)) {
                    importPlans(parts.getFirst(), 1); // the proxy doesn't ask for a failure's contents
                }
            }
            return Internals.result(this);
        }

        private void later(Work work) {
            pending = pending.thenRunAsync(() -> {
                synchronized (session) {
                    try {
                        work.run();
                    } catch (IOException error) {
                        throw new CompletionException(error);
                    }
                }
            }, background);
        }

        /**
         * NiFi's proxy transfers the batch's first FlowFile itself. It calls getContents() after it
         * has cloned that for `original`, and free() after it has transferred it. Transferring the
         * rest only then keeps the batch in order.
         */
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Exception {
            switch (method.getName()) {
                case "getRelationship":
                    return head().relationship;
                case "getAttributes":
                    return null;
                case "getContents":
                    importPlans(parts.getFirst(), 1);
                    return null;
                case "free":
                    try {
                        transferRest();
                    } finally {
                        close();
                    }
                    return null;
                default:
                    return method.invoke(this, arguments);
            }
        }

        private Emission head() {
            return parts.getFirst().plans.getFirst().getFirst();
        }

        /** Makes the outputs of the part's first inputs, unless they are made. */
        private void importPlans(Part part, int count) {
            while (part.imported < count) {
                FlowFile input = part.inputs.get(part.imported);
                List<Emission> plan = part.plans.get(part.imported++);
                Emission first = plan.getFirst();
                if (keepOriginals && first != head() && !first.relationship.equals(FAILURE)) {
                    part.originals.add(session.clone(input));
                }
                // The further outputs come before the input itself changes into the first.
                for (Emission each : plan) {
                    each.flowFile = each == first ? input
                            : each.offset < 0 ? session.clone(input) : session.create(input);
                }
                for (Emission each : plan) {
                    part.outputsFile.apply(session, each);
                }
            }
        }

        private void transferRest() {
            if (guard != null) {
                session.remove(guard);
            }
            Emission head = head();
            for (Part part : parts) {
                importPlans(part, part.plans.size());
                part.originals.forEach(original -> session.transfer(original, ORIGINAL));
                for (List<Emission> plan : part.plans) {
                    for (Emission each : plan) {
                        if (each != head) {
                            session.transfer(each.flowFile, new Relationship.Builder().name(each.relationship).build());
                        }
                    }
                }
                part.inputs.stream().skip(part.plans.size()).forEach(input -> Internals.putBack(session, input));
            }
        }

        /** Frees all that the batch holds: py4j keeps the batch until Python's collector has run. */
        public synchronized void close() throws IOException {
            pending.exceptionally(reportedOrMoot -> null).join();
            for (Part part : parts) {
                if (part.inputsFile != null) {
                    files.close(part.inputsFile.file);
                }
                if (part.outputsFile != null) {
                    files.close(part.outputsFile.file);
                }
            }
            parts.clear();
            session = null;
        }
    }
}
