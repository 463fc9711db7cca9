package benchmarks;

import java.util.Map;
import java.util.Set;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.processor.AbstractProcessor;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.Relationship;

/** The map benchmark's work and nothing else, with 1,000 FlowFiles to a commit. */
public class Upper extends AbstractProcessor {
    private static final Relationship SUCCESS = new Relationship.Builder().name("success").build();

    @Override
    public Set<Relationship> getRelationships() {
        return Set.of(SUCCESS);
    }

    @Override
    public void onTrigger(ProcessContext context, ProcessSession session) {
        byte[] buffer = new byte[1 << 17];
        for (FlowFile input : session.get(1000)) {
            FlowFile output = session.write(input, (in, out) -> {
                for (int read; (read = in.read(buffer)) > 0; ) {
                    for (int i = 0; i < read; i++) {
                        buffer[i] -= (char) (buffer[i] - 'a') < 26 ? 32 : 0;
                    }
                    out.write(buffer, 0, read);
                }
            });
            String length = Long.toString(output.getSize());
            output = session.putAllAttributes(output, Map.of("case", "upper", "length", length, "stage", "1"));
            session.transfer(output, SUCCESS);
        }
    }
}
