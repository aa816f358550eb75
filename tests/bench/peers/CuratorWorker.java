import java.util.ArrayList;
import java.util.Arrays;
import java.util.List;
import java.util.Set;
import java.util.concurrent.Callable;
import java.util.concurrent.ConcurrentHashMap;
import java.util.concurrent.CountDownLatch;
import java.util.concurrent.TimeUnit;
import java.util.concurrent.atomic.AtomicBoolean;
import org.apache.curator.framework.CuratorFramework;
import org.apache.curator.framework.CuratorFrameworkFactory;
import org.apache.curator.framework.recipes.cache.CuratorCache;
import org.apache.curator.framework.recipes.cache.CuratorCacheListener;
import org.apache.curator.framework.recipes.locks.InterProcessMutex;
import org.apache.curator.framework.recipes.queue.DistributedQueue;
import org.apache.curator.framework.recipes.queue.QueueBuilder;
import org.apache.curator.framework.recipes.queue.QueueConsumer;
import org.apache.curator.framework.recipes.queue.QueueSerializer;
import org.apache.curator.framework.state.ConnectionState;
import org.apache.curator.retry.RetryOneTime;
import org.apache.zookeeper.ZooKeeper;

/** The worker for Curator, and for the Java client's blocking calls. Its arguments are those of `Task` in ../src. */
public class CuratorWorker {
    static CuratorFramework connect(String address) throws Exception {
        CuratorFramework client = CuratorFrameworkFactory.newClient(address, new RetryOneTime(100));
        client.start();
        client.blockUntilConnected();
        return client;
    }

    static synchronized void completed(long nanos) {
        if (Worker.latencyCount == Worker.latencies.length) {
            Worker.latencies = Arrays.copyOf(Worker.latencies, 2 * Worker.latencyCount);
        }
        Worker.latencies[Worker.latencyCount++] = nanos;
        Worker.calls++;
    }

    /** Repeats each call on a thread of its own. A call returns whether its result was right. */
    static void phase(List<Callable<Boolean>> calls, long millis) throws Exception {
        Worker.calls = 0;
        Worker.startMeter();
        long end = System.nanoTime() + millis * 1_000_000;
        List<Thread> threads = new ArrayList<>();
        for (Callable<Boolean> call : calls) {
            threads.add(new Thread(() -> {
                try {
                    for (long started; (started = System.nanoTime()) < end; ) {
                        Worker.require(call.call(), "a call");
                        completed(System.nanoTime() - started);
                    }
                } catch (Exception error) {
                    Worker.require(false, error.toString());
                }
            }));
        }
        threads.forEach(Thread::start);
        for (Thread thread : threads) thread.join();
    }

    /**
     * Curator 5.4 counts its reads in a Phaser, which holds 65,535. It drops those beyond that, reports that it
     * is initialized, and never loads their nodes. So it is measured on the nodes that it does load.
     */
    static CuratorCache load(CuratorFramework client, String path) throws Exception {
        CountDownLatch initialized = new CountDownLatch(1);
        CuratorCache cache = CuratorCache.build(client, path);
        cache.listenable().addListener(CuratorCacheListener.builder().forInitialized(initialized::countDown).build());
        cache.start();
        initialized.await();
        return cache;
    }

    /** Eight consumers of a DistributedQueue with a lock path. A call is an item. */
    static void queue(String address, String path, int items, long millis) throws Exception {
        QueueSerializer<byte[]> asIs = new QueueSerializer<>() {
            public byte[] serialize(byte[] item) { return item; }
            public byte[] deserialize(byte[] data) { return data; }
        };
        Set<String> seen = ConcurrentHashMap.newKeySet();
        QueueConsumer<byte[]> consumer = new QueueConsumer<>() {
            public void consumeMessage(byte[] item) { seen.add(new String(item)); }
            public void stateChanged(CuratorFramework client, ConnectionState state) {}
        };
        DistributedQueue<byte[]> producer = QueueBuilder.builder(connect(address), null, asIs, path + "/items").buildQueue();
        producer.start();
        for (int item = 0; item < items; item++) producer.put(String.format("%0100d", item).getBytes());
        producer.flushPuts(1, TimeUnit.MINUTES);
        List<DistributedQueue<byte[]>> queues = new ArrayList<>();
        for (int i = 0; i < 8; i++) {
            queues.add(QueueBuilder.builder(connect(address), consumer, asIs, path + "/items").lockPath(path + "/locks").buildQueue());
        }
        Worker.startMeter();
        for (DistributedQueue<byte[]> queue : queues) queue.start();
        for (long end = System.nanoTime() + millis * 1_000_000; System.nanoTime() < end && seen.size() < items; ) Thread.sleep(5);
        Worker.calls = seen.size();
        Worker.report();
        Runtime.getRuntime().halt(0);
    }

    public static void main(String[] args) throws Exception {
        String work = args[0], address = args[1], path = args[2];
        int count = Integer.parseInt(args[3]);
        if (work.equals("queue")) queue(address, path, count, Long.parseLong(args[4]));
        long warmUp = Long.parseLong(args[4]), measure = Long.parseLong(args[5]);
        List<Callable<Boolean>> calls = new ArrayList<>();
        CuratorCache cache = null;
        if (work.equals("cache")) {
            CuratorFramework client = connect(address);
            String folder = path + "/" + client.getChildren().forPath(path).get(0);
            for (long end = System.nanoTime() + warmUp * 1_000_000; System.nanoTime() < end; ) {
                load(client, folder).close();
            }
            Worker.startMeter();
            cache = load(client, path);
            Worker.calls = cache.size();
            Worker.require(Worker.calls >= Math.min(count, 65_535), "loading the nodes");
        } else if (work.equals("get")) {
            ZooKeeper client = connect(address).getZookeeperClient().getZooKeeper();
            byte[] expected = (path + ".".repeat(count - path.length())).getBytes();
            calls.add(() -> Arrays.equals(client.getData(path, false, null), expected));
        } else {
            AtomicBoolean held = new AtomicBoolean();
            for (int i = 0; i < count; i++) {
                InterProcessMutex mutex = new InterProcessMutex(connect(address), path);
                calls.add(() -> {
                    mutex.acquire();
                    boolean alone = !held.getAndSet(true);
                    // Without this, a second holder could hardly be seen.
                    Thread.yield();
                    held.set(false);
                    mutex.release();
                    return alone;
                });
            }
        }
        if (!calls.isEmpty()) {
            phase(calls, warmUp);
            phase(calls, measure);
        }
        Worker.report();
        if (cache != null) {
            cache.stream().forEach(node -> Worker.require(new String(node.getData()).startsWith(node.getPath()), "a cached node"));
        }
        Runtime.getRuntime().halt(0);
    }
}
