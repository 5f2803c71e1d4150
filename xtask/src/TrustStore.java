import java.io.*;
import java.security.KeyStore;
import java.security.cert.CertificateFactory;

/** Usage: CERTIFICATES STORE. Writes the certificates as a trust store; keytool would take one run for each. */
class TrustStore {
    public static void main(String[] files) throws Exception {
        var store = KeyStore.getInstance("JKS");
        store.load(null, null);
        try (var in = new FileInputStream(files[0]); var out = new FileOutputStream(files[1])) {
            for (var certificate : CertificateFactory.getInstance("X.509").generateCertificates(in)) {
                store.setCertificateEntry("root-" + store.size(), certificate);
            }
            store.store(out, "public".toCharArray());
        }
    }
}
