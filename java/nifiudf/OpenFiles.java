package nifiudf;

import java.io.IOException;
import java.nio.channels.FileChannel;
import java.nio.file.Path;
import java.nio.file.StandardOpenOption;
import java.util.Set;
import java.util.concurrent.ConcurrentHashMap;

/** The temporary files that Java shares with one Python process. */
final class OpenFiles {
    private final Set<FileChannel> files = ConcurrentHashMap.newKeySet();

    FileChannel open(String path, StandardOpenOption mode) throws IOException {
        // DELETE_ON_CLOSE unlinks at once, so not even a kill leaves content behind.
        FileChannel file = FileChannel.open(Path.of(path), mode, StandardOpenOption.DELETE_ON_CLOSE);
        files.add(file);
        return file;
    }

    void close(FileChannel file) throws IOException {
        files.remove(file);
        file.close();
    }

    /** Closes the open files when Python ends, so that they free the disk at once. */
    void closeWhenEnded(long pid) {
        ProcessHandle.of(pid).orElseThrow().onExit().thenRun(() -> {
            for (FileChannel file : files) {
                try {
                    close(file);
                } catch (IOException alreadyLost) {
                    // nothing more to free
                }
            }
        });
    }
}
