package nifiudf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static java.nio.file.StandardOpenOption.READ;
import static java.nio.file.StandardOpenOption.WRITE;
import static nifiudf.Inputs.FIELD;
import static org.apache.nifi.processor.FlowFileFilter.FlowFileFilterResult.ACCEPT_AND_CONTINUE;
import static org.apache.nifi.processor.FlowFileFilter.FlowFileFilterResult.REJECT_AND_CONTINUE;
import static org.apache.nifi.processor.FlowFileFilter.FlowFileFilterResult.REJECT_AND_TERMINATE;

import java.io.BufferedInputStream;
import java.io.BufferedOutputStream;
import java.io.ByteArrayOutputStream;
import java.io.DataInputStream;
import java.io.DataOutputStream;
import java.io.EOFException;
import java.io.IOException;
import java.io.InputStream;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Comparator;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import nifiudf.Outputs.Emission;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.Relationship;

/**
 * Takes all FlowFiles that were queued before a time, and joins them into outputs. It decides
 * nothing. The files' layout is described in nifi_udf/host/windows_handover.py.
 *
 * NiFi's proxy hands each concurrent task a FlowFile, which may be a member. So one task has the
 * turn, and the others give theirs back. A task returns FlowFiles to a queue only while it holds
 * the context's monitor, so the one that has the turn can't overlook one that is on its way.
 */
public final class Windows {
    private static final long OTHER_TASKS_NANOS = TimeUnit.SECONDS.toNanos(5);
    private static final int FRUITLESS_ROUNDS = 3;
    private static final Relationship FILTERED = relationship("filtered");
    private static final Relationship ORIGINAL =
            new Relationship.Builder().name("original").autoTerminateDefault(true).build();

    private final Map<ProcessContext, Trigger> turns = new ConcurrentHashMap<>();
    private final Set<Long> watched = ConcurrentHashMap.newKeySet();
    private final OpenFiles files = new OpenFiles();

    /** Throws on a NiFi whose classes are not as expected. */
    public void start(ProcessContext context, long pid) throws ReflectiveOperationException {
        Internals.probeWindows(context);
        if (watched.add(pid)) {
            files.closeWhenEnded(pid);
        }
    }

    public Trigger trigger(Object input, ProcessContext context) throws ReflectiveOperationException {
        return new Trigger(Internals.session(input), Internals.flowFile(input), context);
    }

    private static Relationship relationship(String name) {
        return new Relationship.Builder().name(name).build();
    }

    private static Emission change(DataInputStream manifest) throws IOException {
        Emission change = new Emission();
        change.relationship = text(manifest);
        change.offset = manifest.readLong();
        change.size = manifest.readLong();
        for (int count = manifest.readInt(); count > 0; count--) {
            String name = text(manifest);
            String value = text(manifest);
            if (value == null) {
                change.removed.add(name);
            } else {
                change.attributes.put(name, value);
            }
        }
        return change;
    }

    private static String text(DataInputStream manifest) throws IOException {
        int length = manifest.readInt();
        return length < 0 ? null : new String(manifest.readNBytes(length), UTF_8);
    }

    public final class Trigger implements InvocationHandler {
        private final ProcessContext context;
        private final List<Internals.Queue> queues;
        private final FlowFile head;
        private ProcessSession session;
        private List<FlowFile> members = new ArrayList<>();
        private long[] offsets; // of the members, in the members file
        private Outputs outputs;
        private boolean headIsMember;
        private boolean yields;
        private long manifestOffset = -1; // with no manifest, the session rolls back
        private Runnable afterCommit;

        private Trigger(ProcessSession session, FlowFile head, ProcessContext context)
                throws ReflectiveOperationException {
            this.session = session;
            this.head = head;
            this.context = context;
            queues = Internals.Queue.incoming(context);
        }

        /**
         * Takes the turn. Gives the time, the oldest queue date, and the source of each connection
         * that is full, as lines; or null if another task has the turn.
         */
        public String look() throws ReflectiveOperationException {
            if (turns.putIfAbsent(context, this) != null) {
                return null;
            }
            session.get(flowFile -> REJECT_AND_TERMINATE); // a poll makes NiFi swap in
            long now = System.currentTimeMillis();
            long oldest = head.getLastQueueDate();
            StringBuilder full = new StringBuilder();
            for (Internals.Queue queue : queues) {
                queue.rewriteRecoveredSwapFiles();
                oldest = Math.min(oldest, queue.oldest().orElse(oldest));
                full.append(queue.isFull() ? "\n" + queue.sourceName().replace('\n', ' ') : "");
            }
            return now + "\n" + oldest + full;
        }

        /**
         * Takes what was queued before `end`, and gives the count. That is more than `most` if it
         * stopped there, and -1 if one of them is out of reach, as while it is penalized.
         */
        public int take(long end, int most) throws ReflectiveOperationException, InterruptedException {
            headIsMember = head.getLastQueueDate() < end;
            if (headIsMember) {
                members.add(head);
            }
            long deadline = System.nanoTime() + OTHER_TASKS_NANOS;
            for (int fruitless = 0; fruitless < FRUITLESS_ROUNDS && System.nanoTime() < deadline; ) {
                boolean advanced = takeVisible(end, most);
                if (members.size() > most) {
                    return members.size();
                }
                List<Internals.Queue> hiding = new ArrayList<>();
                int takenByOthers = -members.size() - (headIsMember ? 0 : 1);
                synchronized (context) {
                    for (Internals.Queue queue : queues) {
                        if (queue.oldest().orElse(0) < end) {
                            hiding.add(queue);
                        }
                        takenByOthers += queue.countTaken(); // after the date, or one could slip by
                    }
                    if (takenByOthers > 0) {
                        context.wait(100);
                    } else if (hiding.isEmpty()) {
                        return members.size();
                    }
                }
                for (Internals.Queue queue : hiding) {
                    advanced |= queue.swapInPast(
                            flowFile -> flowFile.getLastQueueDate() < end ? REJECT_AND_CONTINUE : ACCEPT_AND_CONTINUE);
                }
                if (advanced) {
                    fruitless = 0;
                    deadline = System.nanoTime() + OTHER_TASKS_NANOS;
                } else if (takenByOthers <= 0) {
                    fruitless++;
                }
            }
            return -1;
        }

        /** A filter sees one connection at a time, and nothing that is swapped out or penalized. */
        private boolean takeVisible(long end, int most) {
            int before = members.size();
            for (boolean more = true; more && members.size() <= most; ) {
                int[] room = {most + 1 - members.size()};
                more = members.addAll(session.get(flowFile -> flowFile.getLastQueueDate() >= end ? REJECT_AND_CONTINUE
                        : room[0]-- > 0 ? ACCEPT_AND_CONTINUE : REJECT_AND_TERMINATE));
            }
            return members.size() > before;
        }

        /** Writes the members to their file, oldest first. */
        public void export(String membersPath, String outputsPath) throws IOException {
            outputs = new Outputs(files.open(outputsPath, READ));
            members.sort(Comparator.comparingLong(FlowFile::getLastQueueDate)
                    .thenComparingLong(FlowFile::getQueueDateIndex).thenComparingLong(FlowFile::getId));
            offsets = new long[members.size()];
            byte[] buffer = new byte[1 << 17];
            FileChannel file = files.open(membersPath, WRITE);
            try {
                DataOutputStream out = new DataOutputStream(
                        new BufferedOutputStream(Channels.newOutputStream(file), buffer.length));
                ByteArrayOutputStream attributes = new ByteArrayOutputStream();
                long offset = 0;
                for (int i = 0; i < offsets.length; i++) {
                    offsets[i] = offset;
                    offset += write(members.get(i), attributes, buffer, out);
                }
                for (int i = 0; i < offsets.length; i++) {
                    out.writeLong(offsets[i]);
                }
                for (FlowFile member : members) {
                    out.writeLong(member.getLastQueueDate());
                }
                out.flush();
            } finally {
                files.close(file);
            }
        }

        private long write(FlowFile member, ByteArrayOutputStream attributes, byte[] buffer, DataOutputStream out)
                throws IOException {
            attributes.reset();
            for (Map.Entry<String, String> attribute : member.getAttributes().entrySet()) {
                attributes.writeBytes(attribute.getKey().getBytes(UTF_8));
                attributes.write(FIELD);
                attributes.writeBytes(attribute.getValue().getBytes(UTF_8));
                attributes.write(FIELD);
            }
            out.writeLong(attributes.size());
            out.writeLong(member.getSize());
            attributes.writeTo(out);
            long size = 0;
            try (InputStream in = session.read(member)) {
                for (int read; (read = in.read(buffer)) > 0; size += read) {
                    out.write(buffer, 0, read);
                }
            }
            if (size != member.getSize()) {
                throw new EOFException("The content of " + member + " is cut short");
            }
            return 2L * Long.BYTES + attributes.size() + size;
        }

        /** What transform() must return to leave everything queued. */
        public Object leave(boolean andYield) throws ClassNotFoundException {
            yields = andYield;
            return Internals.result(this);
        }

        /** What transform() must return to have the manifest at the offset carried out. */
        public Object result(long offset, String counters, Runnable then) throws ClassNotFoundException {
            Outputs.count(session, counters);
            manifestOffset = offset;
            afterCommit = then;
            return Internals.result(this);
        }

        /**
         * NiFi's proxy insists on routing its FlowFile, and free() takes that back. It makes no
         * clone on the way to `failure`, or if `original` is terminated; and what is terminated
         * doesn't count as sent.
         */
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Exception {
            switch (method.getName()) {
                case "getRelationship":
                    return context.isAutoTerminated(ORIGINAL) ? FILTERED.getName() : "failure";
                case "getAttributes", "getContents":
                    return null;
                case "free":
                    free();
                    return null;
                default:
                    return method.invoke(this, arguments);
            }
        }

        private void free() throws Exception {
            boolean isCommitted = false;
            try {
                // The proxy also frees a result after an error, when it has routed nothing.
                if (manifestOffset >= 0 && Internals.undoTransfer(session, head)) {
                    settle();
                    synchronized (context) {
                        session.commitAsync(); // with no Run Duration, this returns once it is done
                    }
                    isCommitted = true;
                } else if (yields) {
                    context.yield();
                }
            } finally {
                try {
                    close();
                } finally {
                    Internals.finish(afterCommit, isCommitted);
                }
            }
            if (manifestOffset < 0 && !yields) {
                awaitTurn();
            }
        }

        /** A task that only yielded would hold up a backlog, and one that went on would spin. */
        private void awaitTurn() throws InterruptedException {
            long deadline = System.nanoTime() + TimeUnit.SECONDS.toNanos(1);
            synchronized (context) {
                while (turns.containsKey(context)) {
                    if (System.nanoTime() > deadline) {
                        context.yield();
                        return;
                    }
                    context.wait(100);
                }
            }
        }

        private void settle() throws IOException {
            DataInputStream manifest = new DataInputStream(
                    new BufferedInputStream(Channels.newInputStream(outputs.file.position(manifestOffset))));
            for (int count; (count = manifest.readInt()) > 0; ) {
                List<FlowFile> group = new ArrayList<>(count);
                while (group.size() < count) {
                    group.add(members.get(Arrays.binarySearch(offsets, manifest.readLong())));
                }
                join(group, manifest);
                Emission change = change(manifest);
                if (!change.relationship.equals(FILTERED.getName())) {
                    apply(change, group);
                    continue;
                }
                if (!context.isAutoTerminated(FILTERED)) {
                    apply(change, group.stream().map(session::clone).toList());
                }
                session.transfer(group, ORIGINAL);
            }
            if (!headIsMember) {
                Internals.putBack(session, head);
            }
        }

        /** Further outputs fork from the first: a JOIN each would list every member again. */
        private void join(List<FlowFile> group, DataInputStream manifest) throws IOException {
            List<FlowFile> created = new ArrayList<>();
            for (int count = manifest.readInt(); created.size() < count; ) {
                created.add(created.isEmpty() ? session.create(group) : session.create(created.get(0)));
            }
            for (FlowFile output : created) {
                apply(change(manifest), List.of(output));
            }
        }

        /** With no relationship, a later change routes them. */
        private void apply(Emission change, List<FlowFile> flowFiles) {
            for (FlowFile flowFile : flowFiles) {
                change.flowFile = flowFile;
                outputs.apply(session, change);
            }
            if (!change.relationship.isEmpty()) {
                session.transfer(flowFiles,
                        change.relationship.equals(ORIGINAL.getName()) ? ORIGINAL : relationship(change.relationship));
            }
        }

        /**
         * Rolls back what isn't committed, with no penalty, and passes the turn on. Frees all that
         * it holds: py4j keeps this object until Python's collector has run.
         */
        public void close() throws IOException {
            synchronized (context) {
                try {
                    session.rollback();
                } finally {
                    turns.remove(context, this);
                    context.notifyAll();
                    session = null;
                    members = null;
                    offsets = null;
                    Outputs open = outputs;
                    outputs = null;
                    if (open != null) {
                        files.close(open.file);
                    }
                }
            }
        }
    }
}
