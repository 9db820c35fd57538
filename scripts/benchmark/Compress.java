import java.io.FileInputStream;
import java.io.FileOutputStream;
import org.apache.spark.SparkConf;
import org.apache.spark.io.CompressionCodec$;

/** Writes FILE.lz4, FILE.lzf and FILE.snappy with Spark's own codecs. */
public class Compress {
    public static void main(String[] args) throws Exception {
        for (String name : new String[] {"lz4", "lzf", "snappy"}) {
            var codec = CompressionCodec$.MODULE$.createCodec(new SparkConf(), name);
            try (var in = new FileInputStream(args[0]);
                    var out = codec.compressedOutputStream(new FileOutputStream(args[0] + "." + name))) {
                in.transferTo(out);
            }
        }
    }
}
