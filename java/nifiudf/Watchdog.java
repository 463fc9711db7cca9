package nifiudf;

import java.lang.reflect.AccessibleObject;
import java.lang.reflect.InvocationHandler;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.util.Map;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.locks.LockSupport;
import org.apache.nifi.processor.ProcessContext;

/**
 * Keeps a processor's inputs queued while NiFi replaces its dead Python process. Left alone, NiFi's
 * proxy sends the whole queue to failure in that time.
 */
public final class Watchdog {
    private static final long LONGEST_PAUSE = TimeUnit.HOURS.toNanos(1);
    private static final long BLIND_PAUSE = TimeUnit.SECONDS.toNanos(15);

    private final Map<String, ProcessContext> contexts = new ConcurrentHashMap<>();

    public void watch(long pid, String processorId, ProcessContext context) {
        shield(context);
        if (contexts.put(processorId, context) == null) {
            ClassLoader bridge = Thread.currentThread().getContextClassLoader();
            ProcessHandle.of(pid).orElseThrow().onExit().thenRun(() -> {
                Thread thread = Thread.ofPlatform().daemon().unstarted(() -> pause(contexts.get(processorId)));
                thread.setContextClassLoader(bridge);
                thread.start();
            });
        }
    }

    /** Until there is a new Python object or, on a NiFi where that can't be seen, for a while. */
    private static void pause(ProcessContext context) {
        context.yield();
        Object dead = shield(context);
        long end = System.nanoTime() + (dead == null ? BLIND_PAUSE : LONGEST_PAUSE);
        for (Object now = null; (now == null || now == dead) && System.nanoTime() < end; now = shield(context)) {
            context.yield();
            LockSupport.parkNanos(TimeUnit.MILLISECONDS.toNanos(50));
        }
    }

    /** Puts a Shield before the processor's Python object. Gives null if there is none in reach. */
    private static Object shield(ProcessContext context) {
        try {
            Object node = open(context.getClass().getDeclaredField("procNode")).get(context);
            Object proxy = node.getClass().getMethod("getProcessor").invoke(node);
            Class<?> type = proxy.getClass().getSuperclass();
            synchronized (proxy) {
                Object python = open(type.getDeclaredMethod("getTransform")).invoke(proxy);
                if (!(Proxy.getInvocationHandler(python) instanceof Shield)) {
                    ClassLoader bridge = type.getClassLoader();
                    Shield shield = new Shield(python, bridge.loadClass("py4j.Py4JNetworkException"));
                    python = Proxy.newProxyInstance(bridge, python.getClass().getInterfaces(), shield);
                    open(type.getDeclaredField("currentTransform")).set(proxy, python);
                }
                return python;
            }
        } catch (ReflectiveOperationException | RuntimeException error) {
            return null;
        }
    }

    private static <T extends AccessibleObject> T open(T member) {
        member.setAccessible(true);
        return member;
    }

    /**
     * Our processors never raise, so a call that fails has lost Python. The proxy rolls back only
     * for one class of exception, which py4j wraps in another.
     */
    private record Shield(Object python, Class<?> lostPython) implements InvocationHandler {
        @Override
        public Object invoke(Object proxy, Method method, Object[] arguments) throws Throwable {
            try {
                return method.invoke(python, arguments);
            } catch (InvocationTargetException error) {
                throw (Throwable) lostPython.getConstructor(Throwable.class).newInstance(error.getCause());
            }
        }
    }
}
