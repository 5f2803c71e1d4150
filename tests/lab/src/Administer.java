import java.util.List;
import java.util.Map;
import org.apache.kafka.clients.admin.*;
import org.apache.kafka.common.acl.*;
import org.apache.kafka.common.resource.*;

/** What the Rust client cannot ask of a broker. The arguments are its address, then commands. */
public class Administer {
    public static void main(String[] arguments) throws Exception {
        try (var admin = Admin.create(Map.of("bootstrap.servers", arguments[0]))) {
            for (var command : List.of(arguments).subList(1, arguments.length)) {
                var words = command.split(" ");
                if (words[0].equals("scram")) {
                    var info = new ScramCredentialInfo(ScramMechanism.fromMechanismName(words[1]), 4096);
                    var user = new UserScramCredentialUpsertion(words[2], info, words[3]);
                    admin.alterUserScramCredentials(List.of(user)).all().get();
                } else {
                    var topics = new ResourcePattern(ResourceType.TOPIC, words[3], PatternType.PREFIXED);
                    var operation = AclOperation.fromString(words[2]);
                    var entry = new AccessControlEntry("User:" + words[1], "*", operation, AclPermissionType.ALLOW);
                    admin.createAcls(List.of(new AclBinding(topics, entry))).all().get();
                }
            }
        }
    }
}
