package demo;

import java.io.IOException;
import java.io.InterruptedIOException;
import java.net.URI;
import org.apache.hadoop.fs.Path;
import org.apache.hadoop.fs.RawLocalFileSystem;
import org.apache.hadoop.fs.permission.FsPermission;

/** Local files under store:///, with the slow renames of an object store. */
public class ObjectStore extends RawLocalFileSystem {
    private static final long RENAME_MILLIS = 20;

    @Override
    public URI getUri() {
        return URI.create("store:///");
    }

    @Override
    public String getScheme() {
        return "store";
    }

    @Override
    public boolean rename(Path from, Path to) throws IOException {
        try {
            Thread.sleep(RENAME_MILLIS);
        } catch (InterruptedException interrupted) {
            throw new InterruptedIOException("renaming " + from);
        }
        return super.rename(from, to);
    }

    /** Objects have no permissions, and Hadoop would start a chmod process for each. */
    @Override
    public void setPermission(Path path, FsPermission permission) {}
}
