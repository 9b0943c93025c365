import com.fasterxml.jackson.annotation.JsonProperty;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.client.ConfigBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.io.File;
import java.lang.reflect.Field;
import java.lang.reflect.ParameterizedType;
import java.lang.reflect.Type;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.List;
import java.util.Map;
import java.util.TreeMap;
import org.apache.spark.deploy.SparkSubmitArguments;
import scala.jdk.javaapi.CollectionConverters;

/**
 * Reports what spark-submit knows and reads: java SubmitClient.java ANSWERS TEMPLATE_FOLDER ARGUMENT...
 *
 * <p>The answers are its flags, the types of a Pod's fields, each template as it reads it, and the properties
 * that the arguments give.
 */
public class SubmitClient {
  public static void main(String[] words) throws Exception {
    // It only ever parses templates.
    KubernetesClient client =
        new KubernetesClientBuilder()
            .withConfig(new ConfigBuilder().withMasterUrl("http://127.0.0.1:1").build())
            .build();
    Map<String, Pod> templates = new TreeMap<>();
    for (File file : new File(words[1]).listFiles()) {
      // The call that KubernetesUtils.loadPodFromTemplate makes.
      templates.put(file.getName(), client.pods().load(file).item());
    }
    List<String> arguments = List.of(words).subList(2, words.length);
    var parsed =
        new SparkSubmitArguments(
            CollectionConverters.asScala(arguments).toSeq(),
            scala.collection.immutable.Map.from(CollectionConverters.asScala(System.getenv())));
    var answers =
        Map.of(
            "flags", flags(parsed),
            "pod", shape(Pod.class),
            "templates", templates,
            "properties", CollectionConverters.asJava(parsed.sparkProperties()));
    Files.writeString(Path.of(words[0]), client.getKubernetesSerialization().asJson(answers));
    System.exit(0);
  }

  static List<String> flags(Object parser) throws Exception {
    List<String> flags = new ArrayList<>();
    for (String table : List.of("opts", "switches")) {
      Field field = Class.forName("org.apache.spark.launcher.SparkSubmitOptionParser").getDeclaredField(table);
      field.setAccessible(true);
      for (String[] spellings : (String[][]) field.get(parser)) {
        flags.addAll(List.of(spellings));
      }
    }
    return flags;
  }

  /** The structure of a model, with the name of its Java type in place of each single value. */
  static Object shape(Type type) {
    if (type instanceof ParameterizedType collection) {
      Type[] inner = collection.getActualTypeArguments();
      return inner.length == 1 ? List.of(shape(inner[0])) : Map.of("any", shape(inner[1]));
    }
    Class<?> model = (Class<?>) type;
    if (model.getName().startsWith("java.") || List.of("Quantity", "IntOrString").contains(model.getSimpleName())) {
      return model.getSimpleName();
    }
    Map<String, Object> fields = new TreeMap<>();
    for (Field field : model.getDeclaredFields()) {
      JsonProperty property = field.getAnnotation(JsonProperty.class);
      if (property != null && !property.value().equals("status")) {
        fields.put(property.value(), shape(field.getGenericType()));
      }
    }
    return fields;
  }
}
