package nifiudf;

import static nifiudf.Services.quietly;

import java.io.IOException;
import java.lang.invoke.MethodType;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Modifier;
import java.sql.SQLException;
import java.sql.SQLFeatureNotSupportedException;
import java.sql.Savepoint;
import java.util.ArrayDeque;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.Deque;
import java.util.HashMap;
import java.util.HashSet;
import java.util.LinkedHashMap;
import java.util.List;
import java.util.Map;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.stream.IntStream;
import java.util.stream.Stream;
import org.apache.nifi.controller.ControllerService;
import org.apache.nifi.dbcp.DBCPService;
import org.apache.nifi.distributed.cache.client.Deserializer;
import org.apache.nifi.distributed.cache.client.DistributedMapCacheClient;
import org.apache.nifi.distributed.cache.client.Serializer;
import org.apache.nifi.lookup.LookupService;

/** Carries out the requests of one socket, and holds its transaction. It decides nothing. */
@SuppressWarnings("unchecked")
final class ServiceSession {
    private static final Serializer<byte[]> AS_IS = (bytes, out) -> out.write(bytes);
    private static final Deserializer<byte[]> OR_NULL = bytes -> bytes == null || bytes.length == 0 ? null : bytes;
    private static final Map<String, Object> IN_JAR = new ConcurrentHashMap<>();
    private static final AtomicLong NUMBERS = new AtomicLong();

    record CacheWrite(String serviceId, byte[] key, byte[] before, byte[] after) {
    }

    private record Mark(Map<Jdbc, Savepoint> savepoints, int cacheWrites) {
    }

    private final Services.Grant grant;
    private final Map<String, Jdbc> connections = new LinkedHashMap<>(); // by service id
    private final Map<Object, Jdbc.Cursor> cursors = new HashMap<>();
    private final Map<Object, Object> nextBlocks = new HashMap<>(); // or the error in its place
    private final List<CacheWrite> cacheWrites = new ArrayList<>();
    private final Set<Object> heldKeys = new HashSet<>();
    private final List<Mark> marks = new ArrayList<>();
    private Object toReadAhead;
    // What the present request has reached, for describe().
    private String serviceId;
    private boolean isConnecting;
    private volatile Jdbc jdbc;

    ServiceSession(Services.Grant grant) {
        this.grant = grant;
    }

    Object answer(List<?> request) throws Exception {
        serviceId = null;
        isConnecting = false;
        jdbc = null;
        Object[] it = request.toArray();
        switch ((String) it[0]) {
            case "query":
                return query(connect(it[1], it[2]).query((String) it[3], (List<Object>) it[4]));
            case "execute":
                return connect(it[1], it[2]).execute((String) it[3], (List<List<Object>>) it[4]);
            case "fetch":
                return fetch(it[1]);
            case "lookup":
                return lookup((LookupService<?>) service(it[1]), (Map<String, String>) it[2], decode(it[3]), decode(it[4]));
            case "cache":
                return cacheInTurn(it[1], (String) it[2], it[3], it[4], it[5], (Integer) it[6]);
            case "hold":
                return hold(List.of(grant.serviceIds().get(it[1]), it[2]), (Integer) it[3]);
            case "call":
                ((List<?>) it[5]).forEach(grant.objects()::remove);
                Object service = service(it[1]);
                return call(it[2] == null ? service : decode(it[2]), (String) it[3], (List<Object>) decode(it[4]));
            case "call in jar":
                List<Object> arguments = (List<Object>) decode(it[4]);
                arguments.addAll(0, List.of(service(it[1]), grant.log()));
                if (!IN_JAR.containsKey(it[2])) {
                    IN_JAR.putIfAbsent((String) it[2], Class.forName("nifiudf." + it[2]).getConstructor().newInstance());
                }
                return call(IN_JAR.get(it[2]), (String) it[3], arguments);
            case "mark":
                mark((Integer) it[1], (Boolean) it[2]);
                return null;
            case "undo":
                undo((Integer) it[1]);
                return null;
            case "commit":
                commit();
                return null;
            case "rollback":
                rollback();
                return grant.leftToUndo().values().stream().allMatch(Deque::isEmpty);
            default:
                throw new IllegalArgumentException("Unknown request " + it[0]);
        }
    }

    /** The facts from which Python tells an outage from an input's fault. */
    Map<String, Object> describe(Throwable error) {
        List<Object> causes = new ArrayList<>();
        for (Throwable each = error; each != null && causes.size() < 20; each = each.getCause()) {
            List<String> classes = Stream.<Class<?>>iterate(each.getClass(), type -> type != null, Class::getSuperclass)
                    .map(Class::getName).toList();
            causes.add(Arrays.asList(classes, each.getMessage(), each instanceof SQLException sql ? sql.getSQLState() : null));
        }
        boolean isEnabled = false;
        boolean isConnected = false;
        try {
            isEnabled = serviceId == null || grant.context().getControllerServiceLookup().isControllerServiceEnabled(serviceId);
            isConnected = jdbc == null || jdbc.connection.isValid(5);
        } catch (SQLFeatureNotSupportedException unknown) {
            isConnected = true;
        } catch (SQLException | RuntimeException terminatedOrClosed) {
            // The one that was being asked stays false.
        }
        return Map.of("causes", causes, "enabled", isEnabled, "connecting", isConnecting, "connected", isConnected);
    }

    /** Called on another thread. */
    void cancel() {
        Jdbc waitedFor = jdbc;
        if (waitedFor != null && waitedFor.running != null) {
            quietly(waitedFor.running::cancel);
        }
    }

    private ControllerService service(Object property) {
        serviceId = grant.serviceIds().get(property);
        return serviceById(serviceId);
    }

    /** Asked for each time, as NiFi replaces a service when its drivers change. */
    private ControllerService serviceById(String id) {
        return grant.context().getControllerServiceLookup().getControllerService(id);
    }

    private Object decode(Object value) {
        return Values.decode(value, grant.objects()::get);
    }

    // Databases.

    private Jdbc connect(Object property, Object attributes) throws SQLException {
        serviceId = grant.serviceIds().get(property);
        if (!connections.containsKey(serviceId)) {
            isConnecting = true;
            connections.put(serviceId, new Jdbc(((DBCPService) service(property)).getConnection((Map<String, String>) attributes)));
            isConnecting = false;
        }
        return jdbc = connections.get(serviceId);
    }

    private Object query(Jdbc.Cursor cursor) throws Exception {
        Object number = Long.toString(NUMBERS.incrementAndGet());
        cursors.put(number, cursor);
        return List.of(cursor.columns, fetch(number));
    }

    /** The next block, and the cursor's number unless that block is the last. */
    private Object fetch(Object number) throws Exception {
        Jdbc.Cursor cursor = cursors.get(number);
        if (cursor == null) {
            throw new SQLException("The result has been closed, as its transaction was rolled back");
        }
        jdbc = cursor.owner();
        Object block = nextBlocks.containsKey(number) ? nextBlocks.remove(number) : cursor.block();
        if (block instanceof Exception error) {
            throw error;
        }
        if (cursor.hasEnded) {
            cursors.remove(number);
        }
        toReadAhead = cursor.hasEnded ? null : number;
        return Arrays.asList(block, toReadAhead);
    }

    /** Reads a block while Python works on the one before. */
    void readAhead() {
        if (toReadAhead != null) {
            try {
                nextBlocks.put(toReadAhead, cursors.get(toReadAhead).block());
            } catch (SQLException | RuntimeException error) {
                nextBlocks.put(toReadAhead, error);
            }
            toReadAhead = null;
        }
    }

    // Transactions.

    /** Sets a savepoint at this depth, in place of those there and above. */
    private void mark(int depth, boolean isNeeded) throws SQLException {
        while (marks.size() > depth) { // Oracle and SQL Server can't release one, and needn't
            marks.removeLast().savepoints().forEach((each, point) -> quietly(() -> each.connection.releaseSavepoint(point)));
        }
        Map<Jdbc, Savepoint> savepoints = new HashMap<>();
        for (Jdbc each : connections.values()) {
            try {
                savepoints.put(each, (jdbc = each).connection.setSavepoint());
            } catch (SQLFeatureNotSupportedException error) {
                if (isNeeded) {
                    throw error;
                }
            }
        }
        marks.add(new Mark(savepoints, cacheWrites.size()));
    }

    private void undo(int depth) throws SQLException {
        Mark mark = marks.get(depth);
        marks.subList(depth + 1, marks.size()).clear();
        undoCacheWrites(mark.cacheWrites());
        for (Jdbc each : connections.values()) {
            jdbc = each;
            if (mark.savepoints().containsKey(each)) {
                each.connection.rollback(mark.savepoints().get(each));
            } else {
                each.rollback();
            }
        }
    }

    private void commit() throws Exception {
        for (Object number : List.copyOf(cursors.keySet())) {
            if (nextBlocks.get(number) instanceof Exception) {
                fetch(number); // throws, as PostgreSQL would turn this commit into a rollback
            }
        }
        closeCursors();
        for (Jdbc each : connections.values()) {
            (jdbc = each).commit();
        }
        cacheWrites.clear();
        giveBack();
        release(List.copyOf(heldKeys));
    }

    void rollback() {
        closeCursors();
        connections.values().forEach(each -> quietly(each::rollback));
        giveBack();
        undoCacheWrites(0);
        release(List.copyOf(heldKeys));
    }

    private void closeCursors() {
        cursors.values().forEach(cursor -> quietly(cursor::close));
        cursors.clear();
        nextBlocks.clear();
    }

    private void giveBack() {
        connections.values().forEach(each -> quietly(each.connection));
        connections.clear();
        marks.clear();
    }

    // Lookups and caches.

    /** Gives the coordinates that are required and missing, and the value. */
    private Object lookup(LookupService<?> service, Map<String, String> attributes, Object key, Object named) throws Exception {
        Set<String> required = service.getRequiredKeys();
        Map<String, Object> coordinates = (Map<String, Object>) named;
        if (key != null) {
            coordinates.put(required.size() == 1 ? required.iterator().next() : "key", key);
        }
        List<String> missing = required.stream().filter(name -> !coordinates.containsKey(name)).toList();
        Object found = missing.isEmpty() ? service.lookup(coordinates, attributes).orElse(null) : null;
        return Arrays.asList(missing, Values.encode(found, Object::toString));
    }

    /**
     * A key that is written stays held until the transaction ends. Gives "held" if another session
     * holds the key for all of `millis`. With null for that, it goes ahead at once.
     */
    private Object cacheInTurn(Object property, String method, Object key, Object value, Object before, Integer millis)
            throws Exception {
        DistributedMapCacheClient cache = (DistributedMapCacheClient) service(property);
        Object name = List.of(serviceId, key);
        boolean wasHeld = heldKeys.contains(name);
        if (!hold(name, millis == null ? 0 : millis) && millis != null) {
            return "held";
        }
        int writes = cacheWrites.size();
        try {
            return cache(cache, method, (byte[]) decode(key), (byte[]) decode(value), (byte[]) decode(before));
        } finally {
            if (!wasHeld && cacheWrites.size() == writes) {
                release(List.of(name));
            }
        }
    }

    private boolean hold(Object key, int millis) throws InterruptedException {
        Map<Object, ServiceSession> holders = grant.keyHolders();
        long end = System.nanoTime() + TimeUnit.MILLISECONDS.toNanos(millis);
        synchronized (holders) {
            while (holders.computeIfAbsent(key, free -> this) != this) {
                long left = end - System.nanoTime();
                if (left <= 0) {
                    return false;
                }
                TimeUnit.NANOSECONDS.timedWait(holders, left);
            }
        }
        heldKeys.add(key);
        return true;
    }

    private void release(List<Object> keys) {
        Map<Object, ServiceSession> holders = grant.keyHolders();
        synchronized (holders) {
            keys.stream().filter(heldKeys::remove).forEach(holders::remove);
            holders.notifyAll();
        }
    }

    /** "adopt" writes nothing, but a rollback then puts `before` in place of the value. */
    private Object cache(DistributedMapCacheClient cache, String method, byte[] key, byte[] value, byte[] before)
            throws Exception {
        finishUndoing(serviceId);
        if (method.equals("get") || method.equals("peek")) {
            return Values.encode(cache.get(key, AS_IS, OR_NULL), null);
        } else if (method.equals("put") || method.equals("remove")) {
            before = cache.get(key, AS_IS, OR_NULL);
        }
        // Noted first, because a write whose answer is lost may still have been made.
        cacheWrites.add(new CacheWrite(serviceId, key, before, value));
        if (method.equals("adopt")) {
            return true;
        } else if (method.equals("put")) {
            cache.put(key, value, AS_IS, AS_IS);
            return true;
        }
        boolean wrote = value == null ? cache.remove(key, AS_IS) : cache.putIfAbsent(key, value, AS_IS, AS_IS);
        if (!wrote) {
            cacheWrites.removeLast();
        }
        return wrote;
    }

    /** What a cache that is down can't undo now is undone before its next use. */
    private void undoCacheWrites(int kept) {
        List<CacheWrite> writes = cacheWrites.subList(kept, cacheWrites.size());
        for (CacheWrite write : writes.reversed()) {
            Deque<CacheWrite> left = leftToUndo(write.serviceId());
            synchronized (left) {
                left.add(write);
            }
        }
        writes.stream().map(CacheWrite::serviceId).distinct().forEach(id -> quietly(() -> finishUndoing(id)));
        writes.clear();
    }

    private void finishUndoing(String id) throws IOException {
        Deque<CacheWrite> left = leftToUndo(id);
        synchronized (left) {
            for (CacheWrite write; (write = left.peek()) != null; left.remove()) {
                DistributedMapCacheClient cache = (DistributedMapCacheClient) serviceById(id);
                if (!Arrays.equals(cache.get(write.key(), AS_IS, OR_NULL), write.after())) {
                    continue; // another's write stands
                } else if (write.before() == null) {
                    cache.remove(write.key(), AS_IS);
                } else {
                    cache.put(write.key(), write.before(), AS_IS, AS_IS);
                }
            }
        }
    }

    private Deque<CacheWrite> leftToUndo(String id) {
        return grant.leftToUndo().computeIfAbsent(id, absent -> new ArrayDeque<>());
    }

    // Any other service.

    private Object call(Object target, String name, List<Object> arguments) throws Exception {
        List<Method> named = supertypes(target.getClass()).flatMap(type -> Arrays.stream(type.getMethods()))
                .filter(each -> each.getName().equals(name) && each.getParameterCount() == arguments.size())
                .filter(each -> !Modifier.isStatic(each.getModifiers()) && each.canAccess(target)).toList();
        Method method = Stream.of(false, true).flatMap(widens -> named.stream().filter(each -> fits(each, arguments, widens)))
                .findFirst().orElseThrow(() -> new NoSuchMethodException("There is no method " + name + " for these " + arguments.size() + " arguments"));
        try {
            return Values.encode(method.invoke(target, arguments.toArray()), result -> {
                String number = Long.toString(NUMBERS.incrementAndGet());
                grant.objects().put(number, result);
                return Map.of("object", number);
            });
        } catch (InvocationTargetException error) {
            throw error.getCause() instanceof Exception cause ? cause : error;
        }
    }

    private static Stream<Class<?>> supertypes(Class<?> type) {
        return type == null ? Stream.empty() : Stream.concat(Stream.of(type),
                Stream.concat(Arrays.stream(type.getInterfaces()), Stream.of(type.getSuperclass())).flatMap(ServiceSession::supertypes));
    }

    private static boolean fits(Method method, List<Object> arguments, boolean widens) {
        return IntStream.range(0, arguments.size()).allMatch(i -> {
            Class<?> type = method.getParameterTypes()[i];
            Object argument = arguments.get(i);
            return argument == null ? !type.isPrimitive() : MethodType.methodType(type).wrap().returnType().isInstance(argument)
                    || widens && argument instanceof Integer && (type == long.class || type == double.class);
        });
    }
}
