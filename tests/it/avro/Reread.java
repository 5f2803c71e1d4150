import java.io.ByteArrayOutputStream;
import java.io.IOException;
import java.nio.charset.StandardCharsets;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.HexFormat;
import java.util.Map;
import org.apache.avro.Schema;
import org.apache.avro.generic.GenericDatumReader;
import org.apache.avro.generic.GenericDatumWriter;
import org.apache.avro.io.DecoderFactory;
import org.apache.avro.io.EncoderFactory;
import org.apache.kafka.connect.data.ConnectSchema;
import org.apache.kafka.connect.json.JsonConverter;

/**
 * Reads each line of a file into Java's objects, and writes it from those to a second file. A line
 * is a JSON record, or an Avro schema, a tab and a datum in hex.
 */
public final class Reread {
    private Reread() {}

    public static void main(String[] files) throws IOException {
        var out = new StringBuilder();
        for (String line : Files.readAllLines(Path.of(files[0]))) {
            String[] parts = line.split("\t");
            out.append(parts.length == 1 ? json(line) : avro(parts[0], parts[1])).append('\n');
        }
        Files.writeString(Path.of(files[1]), out);
    }

    private static String json(String record) {
        try (var converter = new JsonConverter()) {
            converter.configure(Map.of("replace.null.with.default", "false"), false);
            var read = converter.toConnectData("topic", record.getBytes(StandardCharsets.UTF_8));
            ConnectSchema.validateValue(read.schema(), read.value());
            byte[] written = converter.fromConnectData("topic", read.schema(), read.value());
            return new String(written, StandardCharsets.UTF_8);
        }
    }

    private static String avro(String schemaText, String hex) throws IOException {
        Schema schema = new Schema.Parser().setValidateDefaults(true).parse(schemaText);
        var decoder = DecoderFactory.get().binaryDecoder(HexFormat.of().parseHex(hex), null);
        Object datum = new GenericDatumReader<>(schema).read(null, decoder);
        var written = new ByteArrayOutputStream();
        var encoder = EncoderFactory.get().directBinaryEncoder(written, null);
        new GenericDatumWriter<>(schema).write(datum, encoder);
        return schema + "\t" + HexFormat.of().formatHex(written.toByteArray());
    }
}
