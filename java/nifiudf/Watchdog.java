package nifiudf;

import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.nifi.processor.ProcessContext;
import org.apache.nifi.processor.ProcessSession;
import org.apache.nifi.processor.exception.TerminatedTaskException;

/**
 * Keeps a processor's inputs queued while NiFi replaces its dead Python process. Left alone, NiFi's
 * proxy sends the whole queue to failure in that time.
 */
public final class Watchdog {
    private static final long POLL = TimeUnit.MILLISECONDS.toNanos(40); // a new Python takes longer
    private static final long LONGEST_PAUSE = TimeUnit.HOURS.toNanos(1);
    private static final long BLIND_PAUSE = TimeUnit.SECONDS.toNanos(15);

    private final Map<String, ProcessContext> contexts = new ConcurrentHashMap<>();

    /** Throws if NiFi's proxy is out of reach. The processor then still pauses when Python dies. */
    public void watch(long pid, String processorId, ProcessContext context)
            throws ReflectiveOperationException {
        if (contexts.put(processorId, context) == null) {
            ProcessHandle python = ProcessHandle.of(pid).orElseThrow();
            // Not onExit(): its callback can wait for the thread on which NiFi restarts Python.
            Thread.ofPlatform().daemon().name("nifi-udf watchdog").start(() -> {
                while (python.isAlive()) {
                    LockSupport.parkNanos(POLL);
                }
                pause(contexts.get(processorId));
            });
        }
        wrap(context);
    }

    /** Yields until there is a new Python object or, where that can't be seen, for a while. */
    private static void pause(ProcessContext context) {
        try {
            context.yield();
            Object dead = wrapIfPresent(context);
            long end = System.nanoTime() + (dead == null ? BLIND_PAUSE : LONGEST_PAUSE);
            for (Object now = null; (now == null || now == dead) && System.nanoTime() < end; now = wrapIfPresent(context)) {
                context.yield();
                LockSupport.parkNanos(POLL);
            }
        } catch (TerminatedTaskException replaced) {
            // NiFi ended that Python itself, and the new processor has a watchdog of its own.
        }
    }

    private static Object wrapIfPresent(ProcessContext context) {
        try {
            return wrap(context);
        } catch (ReflectiveOperationException | RuntimeException restarting) {
            return null; // If the proxy is out of reach for good, watch() has reported that.
        }
    }

    /** Puts a RollbackOnError before the processor's Python object, once, and gives it. */
    private static Object wrap(ProcessContext context) throws ReflectiveOperationException {
        Class<?> rollback = Internals.rollbackException();
        return Internals.replaceTransform(context, python ->
                Proxy.getInvocationHandler(python) instanceof RollbackOnError ? python
                        : Proxy.newProxyInstance(rollback.getClassLoader(),
                                python.getClass().getInterfaces(), new RollbackOnError(python, rollback, context)));
    }

    /**
     * Turns a failed call into the exception for which NiFi's proxy rolls back. Our processors never
     * raise, so a call that fails has lost Python.
     */
    private record RollbackOnError(Object python, Class<?> rollback, ProcessContext context)
            implements InvocationHandler {
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
            try {
                return method.invoke(python, arguments);
            } catch (InvocationTargetException error) {
                context.yield();
                if (method.getName().equals("transformFlowFile")) {
                    ProcessSession session = Internals.session(arguments[0]);
                    synchronized (session) { // the Mover may still be at work in it
                        session.rollback(true);
                    }
                }
                throw (Throwable) rollback.getConstructor(Throwable.class).newInstance(error.getCause());
            }
        }
    }
}
