package nifiudf;

import java.io.IOException;
import java.lang.management.ManagementFactory;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.ArrayList;
import java.util.Collection;
import java.util.Collections;
import java.util.HashMap;
import java.util.HashSet;
import java.util.List;
import java.util.Map;
import java.util.OptionalLong;
import java.util.Set;
import java.util.WeakHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicLong;
import java.util.concurrent.atomic.AtomicReference;
import java.util.function.UnaryOperator;
import org.apache.nifi.components.PropertyDescriptor;
import org.apache.nifi.components.ValidationContext;
import org.apache.nifi.components.ValidationResult;
import org.apache.nifi.components.Validator;
import org.apache.nifi.components.state.Scope;
import org.apache.nifi.components.state.StateManager;
import org.apache.nifi.components.state.StateMap;
import org.apache.nifi.controller.NodeTypeProvider;
import org.apache.nifi.controller.queue.QueueSize;
import org.apache.nifi.flowfile.FlowFile;
import org.apache.nifi.logging.ComponentLog;
import org.apache.nifi.processor.AbstractSessionFactoryProcessor;
import org.apache.nifi.processor.FlowFileFilter;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.Relationship;

/**
 * All reflection on what is private in NiFi. A method throws if NiFi lacks what it needs.
 * nifi_udf/host/internals.py calls the public ones, and says what each failure costs.
 */
public final class Internals {
    private static final String PROXIES = "org.apache.nifi.python.processor.";
    private static final String NODE = "org.apache.nifi.controller.AbstractComponentNode";
    private static final String SESSION = "org.apache.nifi.controller.repository.StandardProcessSession";

    private static volatile Object json;

    // The processor's node.

    public void endRunDuration(ProcessContext context) throws ReflectiveOperationException {
        Object node = node(context);
        node.getClass().getMethod("setRunDuration", long.class, TimeUnit.class)
                .invoke(node, 0L, TimeUnit.NANOSECONDS);
    }

    /** The Run Schedule in seconds, or -1 if it is a CRON expression. */
    public double runSchedule(ProcessContext context) throws ReflectiveOperationException {
        Object node = node(context);
        if (!call(node, "getSchedulingStrategy").toString().equals("TIMER_DRIVEN")) {
            return -1;
        }
        Object text = node.getClass().getMethod("evaluateParameters", String.class)
                .invoke(node, call(node, "getSchedulingPeriod"));
        return (Double) node.getClass().getClassLoader().loadClass("org.apache.nifi.util.FormatUtils")
                .getMethod("getPreciseTimeDuration", String.class, TimeUnit.class)
                .invoke(null, text, TimeUnit.MILLISECONDS) / 1000;
    }

    /**
     * Has NiFi trigger with no pause, from the start or the next yield on, until it next validates.
     * The flow's Run Schedule stays as it is. Gives whether there was a pause.
     */
    public boolean endPause(ProcessContext context) throws ReflectiveOperationException {
        return ((AtomicLong) read(node(context), "schedulingNanos")).getAndSet(1) > 1;
    }

    /**
     * Replaces the entries of local state that start with the prefix. Keys and values take turns in
     * the lines. Python's StateManager would leave a Java map behind at each call from a timer.
     */
    public boolean showState(ProcessContext context, String prefix, String lines) {
        try {
            return replaceState(context.getStateManager(), prefix, lines);
        } catch (IOException closedOrFull) { // as while NiFi shuts down; the next refresh tries again
            return false;
        }
    }

    private static boolean replaceState(StateManager manager, String prefix, String lines) throws IOException {
        StateMap old = manager.getState(Scope.LOCAL);
        Map<String, String> state = new HashMap<>(old.toMap());
        state.keySet().removeIf(key -> key.startsWith(prefix));
        String[] texts = lines.split("\n", -1);
        for (int at = 0; at < texts.length; at += 2) {
            state.put(texts[at], texts[at + 1]);
        }
        return state.equals(old.toMap()) || manager.replace(old, state, Scope.LOCAL);
    }

    @SuppressWarnings("unchecked")
    public void autoTerminate(ProcessContext context, String name) throws ReflectiveOperationException {
        Object node = node(context);
        Set<Object> all = new HashSet<>((Set<?>) call(node, "getAutoTerminatedRelationships"));
        all.add(new Relationship.Builder().name(name).build());
        ((AtomicReference<Object>) read(node, "undefinedRelationshipsToTerminate")).set(all);
    }

    /** Counts the FlowFiles in the incoming queues that no session has taken. */
    public long countWaiting(ProcessContext context) throws ReflectiveOperationException {
        return count(context, "getActiveQueueSize") + count(context, "getSwapQueueSize");
    }

    /** Whether an incoming queue has swapped FlowFiles out, and the processor isn't stopping. */
    public boolean runsOnSwappedQueue(ProcessContext context) throws ReflectiveOperationException {
        return call(node(context), "getScheduledState").toString().equals("RUNNING")
                && count(context, "getSwapQueueSize") > 0;
    }

    private static long count(ProcessContext context, String part) throws ReflectiveOperationException {
        long count = 0;
        for (Object connection : (Collection<?>) call(node(context), "getIncomingConnections")) {
            count += ((QueueSize) call(connection, "getFlowFileQueue", "getQueueDiagnostics",
                    "getLocalQueuePartitionDiagnostics", part)).getObjectCount();
        }
        return count;
    }

    // The node's properties. NiFi asks for descriptors with no context, so the way in is the log.
    // It may hold the node's lock meanwhile, on another thread: only refresh may take that lock.

    /** The properties that are set, as JSON; null while the processor is not in the flow. */
    public String configured(ComponentLog log) throws ReflectiveOperationException {
        Object node = node(log);
        if (node == null) {
            return null;
        }
        Map<String, Object> values = new HashMap<>();
        Set<String> setAsSensitive = new HashSet<>();
        for (Map.Entry<PropertyDescriptor, Object> each : properties(node).entrySet()) {
            values.put(each.getKey().getName(), call(each.getValue(), "getRawValue"));
            if (each.getKey().isDynamic() && each.getKey().isSensitive()) {
                setAsSensitive.add(each.getKey().getName());
            }
        }
        Object found = Map.of("values", values, "sensitive", sensitiveNames(node).get(),
                "setAsSensitive", setAsSensitive, "clustered", nodeType(log).isConfiguredForClustering());
        if (json == null) {
            json = load("com.fasterxml.jackson.databind.ObjectMapper").getConstructor().newInstance();
        }
        return (String) json.getClass().getMethod("writeValueAsString", Object.class).invoke(json, found);
    }

    public boolean isPrimary(ComponentLog log) throws ReflectiveOperationException {
        return nodeType(log).isPrimary();
    }

    private static NodeTypeProvider nodeType(ComponentLog log) throws ReflectiveOperationException {
        return (NodeTypeProvider) inherited(proxy(log), "getNodeTypeProvider");
    }

    /** Makes a dynamic property sensitive, as the dialog does when one is added as such. */
    public void markSensitive(ComponentLog log, String name) throws ReflectiveOperationException {
        sensitiveNames(node(log)).updateAndGet(names -> {
            Set<String> more = new HashSet<>(names);
            more.add(name);
            return more;
        });
    }

    /** Whether NiFi's Flow Configuration History shows a property's present value. */
    public boolean isInHistory(ComponentLog log, String name) throws ReflectiveOperationException {
        Object present = properties(node(log)).get(new PropertyDescriptor.Builder().name(name).build());
        Object audit = call(read(flowManager(log), "flowController"), "getAuditService");
        Object history = audit.getClass().getMethod("getPreviousValues", String.class)
                .invoke(audit, call(proxy(log), "getIdentifier"));
        if (present != null && history instanceof Map<?, ?> byName && byName.get(name) instanceof List<?> values) {
            for (Object each : values) {
                if (call(each, "getPreviousValue") instanceof String value && !value.isEmpty()
                        && !value.equals("********") && value.equals(call(present, "getRawValue"))) {
                    return true;
                }
            }
        }
        return false;
    }

    /** Removes a property, if it has this value. */
    public void unset(ComponentLog log, String name, String value) throws ReflectiveOperationException {
        Map<PropertyDescriptor, Object> properties = properties(node(log));
        PropertyDescriptor key = new PropertyDescriptor.Builder().name(name).build();
        Object present = properties.get(key);
        if (present != null && value.equals(call(present, "getRawValue"))) {
            properties.remove(key, present);
        }
    }

    /** Makes NiFi ask for the descriptors again. */
    public void refresh(ComponentLog log, boolean validateAgain) throws ReflectiveOperationException {
        Object proxy = proxy(log);
        field(proxy.getClass().getSuperclass(), "cachedPropertyDescriptors").set(proxy, null);
        if (validateAgain) {
            call(node(log), "resetValidationState");
        }
    }

    /** A property's validator that calls customValidate, which NiFi skips if a property is invalid. */
    public Validator customValidator(ComponentLog log) throws ReflectiveOperationException {
        Object proxy = proxy(log);
        Method method = proxy.getClass().getSuperclass().getDeclaredMethod("customValidate", ValidationContext.class);
        method.setAccessible(true);
        return (subject, input, context) -> {
            try {
                Collection<?> problems = (Collection<?>) method.invoke(proxy, context);
                return problems.isEmpty() ? Validator.VALID.validate(subject, input, context)
                        : (ValidationResult) problems.iterator().next();
            } catch (ReflectiveOperationException error) {
                throw new IllegalStateException(error);
            }
        };
    }

    private static Object proxy(ComponentLog log) throws ReflectiveOperationException {
        return read(read(log, "logger"), "component");
    }

    private static Object node(ComponentLog log) throws ReflectiveOperationException {
        Object flow = flowManager(log);
        return flow.getClass().getMethod("getProcessorNode", String.class).invoke(flow, call(proxy(log), "getIdentifier"));
    }

    private static Object flowManager(ComponentLog log) throws ReflectiveOperationException {
        return read(inherited(proxy(log), "getControllerServiceLookup"), "flowManager");
    }

    private static Object inherited(Object proxy, String getter) throws ReflectiveOperationException {
        Method method = AbstractSessionFactoryProcessor.class.getDeclaredMethod(getter);
        method.setAccessible(true);
        return method.invoke(proxy);
    }

    private static Object readComponent(Object node, String name) throws ReflectiveOperationException {
        return field(node.getClass().getClassLoader().loadClass(NODE), name).get(node);
    }

    @SuppressWarnings("unchecked")
    private static Map<PropertyDescriptor, Object> properties(Object node) throws ReflectiveOperationException {
        return (Map<PropertyDescriptor, Object>) readComponent(node, "properties");
    }

    @SuppressWarnings("unchecked")
    private static AtomicReference<Set<String>> sensitiveNames(Object node) throws ReflectiveOperationException {
        return (AtomicReference<Set<String>>) readComponent(node, "sensitiveDynamicPropertyNames");
    }

    // The Java processor that stands before the Python one: NiFi's proxy.

    public void clearDynamicDescriptors(ProcessContext context) throws ReflectiveOperationException {
        Object proxy = call(node(context), "getProcessor");
        field(proxy.getClass().getSuperclass(), "cachedDynamicDescriptors").set(proxy, null);
    }

    /** Replaces the object through which the proxy calls Python, and gives the new one. */
    static Object replaceTransform(ProcessContext context, UnaryOperator<Object> replace)
            throws ReflectiveOperationException {
        Object proxy = call(node(context), "getProcessor");
        Class<?> type = proxy.getClass().getSuperclass();
        synchronized (proxy) {
            Method current = type.getDeclaredMethod("getTransform");
            current.setAccessible(true);
            Object transform = replace.apply(current.invoke(proxy));
            field(type, "currentTransform").set(proxy, transform);
            return transform;
        }
    }

    /** The one exception for which the proxy rolls back, and doesn't route to failure. */
    static Class<?> rollbackException() throws ClassNotFoundException {
        return load("py4j.Py4JNetworkException");
    }

    // The input that the proxy gives to Python, and the result that it expects.

    static void probeInput() throws ReflectiveOperationException {
        Class<?> input = load(PROXIES + "StandardInputFlowFile");
        field(input, "session").getType().asSubclass(ProcessSession.class);
        field(input, "flowFile").getType().asSubclass(FlowFile.class);
        load(PROXIES + "FlowFileTransformResult").getMethod("free");
    }

    /**
     * Gives a result that commits the session once the proxy has routed its input, and then runs
     * `then`. Both `result` and `then` are freed as the proxy would free a result.
     */
    public Object afterCommit(Object input, Object result, Runnable then) throws ReflectiveOperationException {
        ProcessSession session = session(input);
        FlowFile flowFile = flowFile(input);
        record(session, flowFile); // throws now, while Python can report it
        return result((proxy, method, arguments) -> {
            if (!method.getName().equals("free")) {
                return forward(result, method, arguments);
            }
            try {
                forward(result, method, arguments);
                // The proxy also frees a result after an error, when the session may have rolled back.
                Object record = record(session, flowFile);
                if (record != null && call(record, "getTransferRelationship") != null) {
                    session.commitAsync(then);
                }
                return null;
            } finally {
                forward(then, method, arguments);
            }
        });
    }

    /**
     * Gives a result that rolls back and yields as an exception would, but with no bulletin. The
     * proxy routes it to failure, and free() takes that back. Null if the session has let the input go.
     */
    public Object rollback(Object input, ProcessContext context) throws ReflectiveOperationException {
        ProcessSession session = session(input);
        return record(session, flowFile(input)) == null ? null : result((proxy, method, arguments) -> {
            switch (method.getName()) {
                case "getRelationship":
                    return "failure";
                case "getAttributes", "getContents":
                    return null;
                case "free":
                    session.rollback(true);
                    context.yield();
                    return null;
                default:
                    return method.invoke(this, arguments);
            }
        });
    }

    public void penalize(Object input) throws ReflectiveOperationException {
        session(input).penalize(flowFile(input));
    }

    /** Sends a FlowFile back to its queue, without the new queue date that transfer() gives it. */
    static void putBack(ProcessSession session, FlowFile flowFile) {
        try {
            Object record = record(session, flowFile);
            record.getClass().getMethod("setTransferRelationship", Relationship.class)
                    .invoke(record, Relationship.SELF);
        } catch (ReflectiveOperationException reportedByTheProbe) {
            session.transfer(flowFile);
        }
    }

    public void probeSession(ProcessContext context) throws ReflectiveOperationException {
        probeInput();
        Class<?> record = context.getClass().getClassLoader().loadClass(SESSION)
                .getDeclaredMethod("getRecord", FlowFile.class).getReturnType();
        record.getMethod("getTransferRelationship");
        record.getMethod("setTransferRelationship", Relationship.class);
    }

    /** Undoes a transfer and its queue date, given the FlowFile from before. False if there was none. */
    static boolean undoTransfer(ProcessSession session, FlowFile flowFile) throws ReflectiveOperationException {
        Object record = record(session, flowFile);
        if (record == null || call(record, "getTransferRelationship") == null) {
            return false;
        }
        record.getClass().getMethod("setTransferRelationship", Relationship.class).invoke(record, (Object) null);
        setWorking(record.getClass()).invoke(record, flowFile, false);
        return true;
    }

    private static Method setWorking(Class<?> record) throws NoSuchMethodException {
        return record.getMethod("setWorking", record.getMethod("getCurrent").getReturnType(), boolean.class);
    }

    /** Runs a Python callback, or not, and frees it as the proxy would free a result. */
    static void finish(Runnable callback, boolean runs) throws ReflectiveOperationException {
        if (callback == null) {
            return;
        }
        try {
            if (runs) {
                callback.run();
            }
        } finally {
            load("org.apache.nifi.python.PythonObjectProxy").getMethod("free").invoke(callback);
        }
    }

    static void probeWindows(ProcessContext context) throws ReflectiveOperationException {
        new Internals().probeSession(context);
        setWorking(context.getClass().getClassLoader().loadClass(SESSION)
                .getDeclaredMethod("getRecord", FlowFile.class).getReturnType());
        for (Queue queue : Queue.incoming(context)) {
            queue.oldest();
            queue.isFull();
            queue.countSwapFiles();
        }
    }

    /** This node's part of an incoming connection. A session sees only what isn't swapped out. */
    static final class Queue {
        private static final Map<Object, Boolean> REWRITTEN = Collections.synchronizedMap(new WeakHashMap<>());

        private final Object connection;
        private final Object queue;
        private final Method poll;
        private final Method put;
        private final Method acknowledge;

        private Queue(Object connection) throws ReflectiveOperationException {
            this.connection = connection;
            Object whole = call(connection, "getFlowFileQueue");
            // On a cluster, the whole queue's oldest date is wrong if one node's part is empty.
            queue = whole.getClass().getSimpleName().equals("StandardFlowFileQueue") ? read(whole, "queue")
                    : read(read(whole, "localPartition"), "priorityQueue");
            Class<?> type = queue.getClass();
            poll = type.getMethod("poll", FlowFileFilter.class, Set.class, long.class);
            put = type.getMethod("put", type.getMethod("poll", Set.class, long.class).getReturnType());
            acknowledge = type.getMethod("acknowledge", Collection.class);
        }

        static List<Queue> incoming(ProcessContext context) throws ReflectiveOperationException {
            List<Queue> queues = new ArrayList<>();
            for (Object connection : (Collection<?>) call(node(context), "getIncomingConnections")) {
                queues.add(new Queue(connection));
            }
            return queues;
        }

        String sourceName() throws ReflectiveOperationException {
            return String.valueOf(call(connection, "getSource", "getName"));
        }

        boolean isFull() throws ReflectiveOperationException {
            return (Boolean) call(connection, "getFlowFileQueue", "isFull");
        }

        /** The earliest queue date. NiFi can't tell it while all that waits is swapped out. */
        OptionalLong oldest() throws ReflectiveOperationException {
            Object sizes = call(queue, "getQueueDiagnostics");
            if (count(sizes, "getActiveQueueSize") == 0) {
                return count(sizes, "getSwapQueueSize") == 0 ? OptionalLong.of(Long.MAX_VALUE) : OptionalLong.empty();
            }
            long date = (Long) call(queue, "getMinLastQueueDate");
            return date == 0 ? OptionalLong.empty() : OptionalLong.of(date);
        }

        /** Counts the FlowFiles that sessions hold. */
        int countTaken() throws ReflectiveOperationException {
            return count(call(queue, "getQueueDiagnostics"), "getUnacknowledgedQueueSize");
        }

        /**
         * Sends what the filter accepts to the back, as a rollback would. NiFi swaps in only once
         * nothing else is left at the front. Gives whether it has.
         */
        boolean swapInPast(FlowFileFilter filter) throws ReflectiveOperationException {
            if (countSwapped() == 0) {
                return false;
            }
            Collection<?> inTheWay = poll(filter);
            try {
                int before = countSwapped();
                poll(flowFile -> FlowFileFilter.FlowFileFilterResult.REJECT_AND_TERMINATE);
                return countSwapped() < before;
            } finally {
                for (Object flowFile : inTheWay) {
                    put.invoke(queue, flowFile); // putAll could keep the last in priority from any swap file
                }
                acknowledge.invoke(queue, inTheWay);
            }
        }

        /**
         * Swaps in and out again, once, what was swapped out before NiFi's start. After a crash,
         * NiFi's checkpoints omit the swap files that it found only in its journal, and the next
         * restart loses those that are still there.
         */
        void rewriteRecoveredSwapFiles() throws ReflectiveOperationException {
            if (REWRITTEN.containsKey(queue)) {
                return;
            }
            boolean isOld = oldest().orElse(0) < ManagementFactory.getRuntimeMXBean().getStartTime();
            for (int left = isOld ? countSwapFiles() : 0; left > 0; left--) {
                if (!swapInPast(flowFile -> FlowFileFilter.FlowFileFilterResult.ACCEPT_AND_CONTINUE)) {
                    return; // a penalized FlowFile is in the way, for now
                }
            }
            REWRITTEN.put(queue, true);
        }

        private int countSwapFiles() throws ReflectiveOperationException {
            return (Integer) call(queue, "getQueueDiagnostics", "getSwapFileCount");
        }

        private Collection<?> poll(FlowFileFilter filter) throws ReflectiveOperationException {
            return (Collection<?>) poll.invoke(queue, filter, new HashSet<>(), 0L); // 0: nothing expires here
        }

        private int countSwapped() throws ReflectiveOperationException {
            return count(call(queue, "getQueueDiagnostics"), "getSwapQueueSize");
        }

        private static int count(Object sizes, String part) throws ReflectiveOperationException {
            return ((QueueSize) call(sizes, part)).getObjectCount();
        }
    }

    static ProcessSession session(Object input) throws ReflectiveOperationException {
        return (ProcessSession) read(input, "session");
    }

    static FlowFile flowFile(Object input) throws ReflectiveOperationException {
        return (FlowFile) read(input, "flowFile");
    }

    static Object result(InvocationHandler handler) throws ClassNotFoundException {
        Class<?> type = load(PROXIES + "FlowFileTransformResult");
        return Proxy.newProxyInstance(type.getClassLoader(), new Class<?>[] {type}, handler);
    }

    /** What the session is going to commit for a FlowFile, or null if it doesn't hold that one. */
    private static Object record(Object session, FlowFile flowFile) throws ReflectiveOperationException {
        if (!session.getClass().getName().equals(SESSION)) {
            return record(read(session, "delegate"), flowFile); // NiFi 2.11 wraps its sessions
        }
        Method getRecord = session.getClass().getDeclaredMethod("getRecord", FlowFile.class);
        getRecord.setAccessible(true);
        return getRecord.invoke(session, flowFile);
    }

    private static Object forward(Object target, Method method, Object[] arguments) throws Throwable {
        return Proxy.getInvocationHandler(target).invoke(target, method, arguments);
    }

    private static Object node(ProcessContext context) throws ReflectiveOperationException {
        return read(context, "procNode");
    }

    private static Class<?> load(String name) throws ClassNotFoundException {
        return Thread.currentThread().getContextClassLoader().loadClass(name);
    }

    private static Object call(Object target, String... getters) throws ReflectiveOperationException {
        for (String getter : getters) {
            target = target.getClass().getMethod(getter).invoke(target);
        }
        return target;
    }

    private static Object read(Object target, String name) throws ReflectiveOperationException {
        return field(target.getClass(), name).get(target);
    }

    private static Field field(Class<?> type, String name) throws NoSuchFieldException {
        Field field = type.getDeclaredField(name);
        field.setAccessible(true);
        return field;
    }
}
