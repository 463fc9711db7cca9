package nifiudf;

import static java.nio.charset.StandardCharsets.UTF_8;

import com.fasterxml.jackson.core.JsonFactory;
import com.fasterxml.jackson.core.StreamReadConstraints;
import com.fasterxml.jackson.databind.ObjectMapper;
import java.io.BufferedOutputStream;
import java.io.BufferedReader;
import java.io.IOException;
import java.io.InputStreamReader;
import java.io.OutputStream;
import java.net.InetAddress;
import java.net.ServerSocket;
import java.net.Socket;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.nifi.components.PropertyDescriptor;
import org.apache.nifi.components.ValidationContext;
import org.apache.nifi.logging.ComponentLog;
import org.apache.nifi.processor.ProcessContext;

/**
 * Lets a Python process and its workers use their processors' controller services, over loopback.
 * When a socket closes, what was done through it is rolled back. The requests are in
 * ServiceSession, and nifi_udf/services/link.py is the other end.
 */
public final class Services {
    private static final int TOKEN_LENGTH = 64;
    private static final ObjectMapper JSON = new ObjectMapper(JsonFactory.builder().streamReadConstraints(
            StreamReadConstraints.builder().maxStringLength(Integer.MAX_VALUE).build()).build());

    /** What one started processor may use. `objects` are those that its function holds. */
    record Grant(ProcessContext context, ComponentLog log, Map<String, String> serviceIds,
            Map<Object, Object> objects, Map<String, Deque<ServiceSession.CacheWrite>> leftToUndo,
            Map<Object, ServiceSession> keyHolders) {
    }

    private final Map<String, Grant> grants = new ConcurrentHashMap<>();
    private final Map<String, Deque<ServiceSession.CacheWrite>> leftToUndo = new ConcurrentHashMap<>();
    private final Set<Link> links = ConcurrentHashMap.newKeySet();
    private ServerSocket server;

    /** Opens the services of the named properties to whoever has the token. Gives the port. */
    public synchronized int open(String token, long pid, ProcessContext context, ComponentLog log, String names)
            throws IOException {
        if (server == null) {
            server = new ServerSocket(0, 128, InetAddress.getByName("127.0.0.1"));
            ProcessHandle.of(pid).orElseThrow().onExit().thenRun(() -> quietly(server));
            start(this::accept);
            start(this::watch);
        }
        Map<String, String> ids = new HashMap<>();
        names.lines().forEach(name -> ids.put(name, context.getProperty(name).getValue()));
        grants.put(token, new Grant(context, log, ids, new ConcurrentHashMap<>(), leftToUndo, new HashMap<>()));
        return server.getLocalPort();
    }

    /** The first property whose service lacks the interface that it asks for, or null. */
    public String mismatched(ValidationContext context) {
        for (PropertyDescriptor each : context.getProperties().keySet()) {
            Class<?> wanted = each.getControllerServiceDefinition();
            String id = wanted == null ? null : context.getProperty(each).getValue();
            Object service = id == null ? null : context.getControllerServiceLookup().getControllerService(id);
            if (service != null && !wanted.isInstance(service)) {
                return each.getName();
            }
        }
        return null;
    }

    public void close(String token) {
        Grant grant = grants.remove(token);
        links.stream().filter(link -> link.grant == grant).forEach(link -> quietly(link.socket));
    }

    static void quietly(AutoCloseable closeable) {
        try {
            closeable.close();
        } catch (Exception alreadyLost) {
            // nothing more to free
        }
    }

    private static void start(Runnable work) {
        Thread.ofPlatform().daemon().name("nifi-udf services").start(work);
    }

    private void accept() {
        while (!server.isClosed()) {
            try {
                start(new Link(server.accept()));
            } catch (IOException closedOrOutOfFiles) {
                LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(100));
            }
        }
    }

    private void watch() {
        while (!server.isClosed() || !links.isEmpty()) {
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(250));
            links.forEach(Link::cancelIfAbandoned);
        }
    }

    private final class Link implements Runnable {
        final Socket socket;
        volatile Grant grant;
        private OutputStream out;
        private volatile ServiceSession busy;
        private volatile boolean isWriting;

        Link(Socket socket) {
            this.socket = socket;
        }

        @Override
        public void run() {
            try (socket) {
                socket.setTcpNoDelay(true);
                socket.setSoTimeout(60_000);
                grant = grants.get(new String(socket.getInputStream().readNBytes(TOKEN_LENGTH), UTF_8));
                socket.setSoTimeout(0);
                if (grant != null) {
                    serve(new ServiceSession(grant));
                }
            } catch (IOException pythonHasGone) {
                // serve() has rolled back.
            }
        }

        private void serve(ServiceSession session) throws IOException {
            BufferedReader in = new BufferedReader(new InputStreamReader(socket.getInputStream(), UTF_8));
            out = new BufferedOutputStream(socket.getOutputStream());
            links.add(this);
            try {
                for (String line; (line = in.readLine()) != null; busy = null) {
                    busy = session;
                    byte[] reply;
                    try {
                        reply = JSON.writeValueAsBytes(Arrays.asList(true, session.answer(JSON.readValue(line, List.class))));
                    } catch (Exception | LinkageError error) {
                        reply = JSON.writeValueAsBytes(List.of(false, session.describe(error)));
                    }
                    isWriting = true;
                    synchronized (this) {
                        out.write(reply);
                        out.write('\n');
                        out.flush();
                    }
                    isWriting = false;
                    session.readAhead();
                }
            } finally {
                links.remove(this);
                session.rollback();
            }
        }

        /** A thread that waits for the database can't see that Python has gone. A write can. */
        void cancelIfAbandoned() {
            ServiceSession session = busy;
            if (session == null || isWriting) {
                return;
            }
            try {
                synchronized (this) {
                    out.write(' ');
                    out.flush();
                }
            } catch (IOException pythonHasGone) {
                session.cancel();
            }
        }
    }
}
