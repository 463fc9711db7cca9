package nifiudf;

import static java.nio.charset.StandardCharsets.UTF_8;
import static nifiudf.Inputs.ABSENT;
import static nifiudf.Inputs.FIELD;
import static nifiudf.Inputs.RECORD;

import java.io.EOFException;
import java.io.IOException;
import java.io.OutputStream;
import java.nio.ByteBuffer;
import java.nio.channels.Channels;
import java.nio.channels.FileChannel;
import java.util.ArrayList;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.Set;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.ProcessSession;

/** Reads an outputs file. Its layout is described in nifi_udf/host/handover.py. */
final class Outputs {
    final FileChannel file;
    private byte[] buffer;
    private long bufferedFrom; // the stretch of the file that the buffer holds
    private long bufferedTo;

    /** One outgoing FlowFile. An offset of -1 keeps the input's content. */
    static final class Emission {
        String relationship;
        long offset;
        long size;
        final Map<String, String> attributes = new HashMap<>();
        final Set<String> removed = new HashSet<>();
        FlowFile flowFile;
    }

    Outputs(FileChannel file) {
        this.file = file;
    }

    /** A lone small FlowFile shouldn't pay for a large buffer. */
    static int bufferSize(long bytes) {
        return Math.clamp(bytes, 1 << 12, 1 << 17);
    }

    /** Adds to the session's counters, given as lines of name=amount. */
    static void count(ProcessSession session, String counters) {
        counters.lines().map(line -> line.split("=")).forEach(
                counter -> session.adjustCounter(counter[0], Long.parseLong(counter[1]), false));
    }

    /** Gives each input's emissions, for as many of the first inputs as have any. */
    List<List<Emission>> readPlans(long manifestOffset) throws IOException {
        List<List<Emission>> plans = new ArrayList<>();
        byte[] manifest = Channels.newInputStream(file.position(manifestOffset)).readAllBytes();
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
                    int index = Integer.parseInt(fields.get(0));
                    if (index == plans.size()) {
                        plans.add(new ArrayList<>(1));
                    }
                    plans.get(index).add(emission(fields));
                    earlier = fields;
                    fields = new ArrayList<>(earlier.size());
                }
            }
        }
        return plans;
    }

    private static Emission emission(List<String> fields) {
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

    /** Gives the emission's FlowFile its attributes and its content. */
    void apply(ProcessSession session, Emission emission) {
        emission.flowFile = session.putAllAttributes(emission.flowFile, emission.attributes);
        if (!emission.removed.isEmpty()) {
            emission.flowFile = session.removeAllAttributes(emission.flowFile, emission.removed);
        }
        if (emission.offset >= 0) {
            emission.flowFile = session.write(emission.flowFile, out -> copy(emission.offset, emission.size, out));
        }
    }

    void copy(long offset, long size, OutputStream out) throws IOException {
        if (buffer == null) {
            buffer = new byte[bufferSize(file.size())];
        }
        for (long at = offset, end = at + size; at < end; ) {
            if (at < bufferedFrom || at >= bufferedTo) {
                // Outputs mostly lie in order, so one read serves many small ones.
                int read = file.read(ByteBuffer.wrap(buffer), at);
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
}
