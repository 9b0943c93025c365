import com.fasterxml.jackson.databind.JsonNode;
import com.fasterxml.jackson.databind.ObjectMapper;
import io.fabric8.kubernetes.api.model.HasMetadata;
import io.fabric8.kubernetes.api.model.Pod;
import io.fabric8.kubernetes.api.model.PodBuilder;
import io.fabric8.kubernetes.client.ConfigBuilder;
import io.fabric8.kubernetes.client.KubernetesClient;
import io.fabric8.kubernetes.client.KubernetesClientBuilder;
import java.io.File;
import java.nio.file.Files;
import java.nio.file.Path;
import java.util.ArrayList;
import java.util.Arrays;
import java.util.HashMap;
import java.util.List;
import java.util.Map;
import java.util.concurrent.Callable;
import org.apache.spark.SparkConf;
import org.apache.spark.deploy.k8s.KubernetesConf;
import org.apache.spark.deploy.k8s.KubernetesDriverConf;
import org.apache.spark.deploy.k8s.SparkPod;
import org.apache.spark.deploy.k8s.submit.*;
import org.apache.spark.internal.config.package$;
import org.apache.spark.resource.ResourceProfile$;
import org.apache.spark.scheduler.cluster.SchedulerBackendUtils;
import org.apache.spark.scheduler.cluster.k8s.KubernetesExecutorBuilder;
import org.apache.spark.util.Utils;
import scala.Option;
import scala.collection.JavaConverters;

/** Puts a JSON list of questions to Spark's own builders: java Oracle.java QUESTIONS ANSWERS. */
public class Oracle {
  static final ObjectMapper JSON = new ObjectMapper();
  static final String TEMPLATE = "spark.kubernetes.executor.podTemplateFile";
  // Only ever parses templates.
  static final KubernetesClient CLIENT =
      new KubernetesClientBuilder()
          .withConfig(new ConfigBuilder().withMasterUrl("http://127.0.0.1:1").build())
          .build();

  public static void main(String[] files) throws Exception {
    List<Object> answers = new ArrayList<>();
    for (JsonNode question : JSON.readTree(new File(files[0]))) {
      answers.add(attempt(() -> question.has("properties") ? start(question) : submit(question)));
    }
    Files.writeString(Path.of(files[1]), CLIENT.getKubernetesSerialization().asJson(answers));
    System.exit(0);
  }

  static Object attempt(Callable<Object> work) {
    try {
      return work.call();
    } catch (Exception refusal) {
      return Map.of("error", refusal.toString());
    }
  }

  /** What spark-submit builds. A mistake may show only once that driver makes an executor. */
  static Object submit(JsonNode question) throws ReflectiveOperationException {
    SparkConf conf = new SparkConf(false);
    question.get("conf").properties().forEach(each -> conf.set(each.getKey(), each.getValue().asText()));
    String resource = question.get("resource").asText();
    MainAppResource main =
        switch (question.get("language").asText()) {
          case "python" -> new PythonMainAppResource(resource);
          case "r" -> new RMainAppResource(resource);
          default -> new JavaMainAppResource(Option.apply(resource));
        };
    Object[] arguments = {
      conf,
      conf.getAppId(),
      main,
      question.get("mainClass").asText(),
      JSON.convertValue(question.get("args"), String[].class),
      Option.apply(question.get("proxyUser").textValue())
    };
    // From Spark 4.0 on, the constructor also takes a clock, which can stay null.
    var constructor =
        Arrays.stream(KubernetesDriverConf.class.getConstructors())
            .filter(each -> each.getParameterTypes()[5] == Option.class)
            .findFirst()
            .orElseThrow();
    var driverConf =
        (KubernetesDriverConf)
            constructor.newInstance(Arrays.copyOf(arguments, constructor.getParameterCount()));
    var prefix = KubernetesDriverConf.class.getDeclaredField("resourceNamePrefix");
    prefix.setAccessible(true);
    prefix.set(driverConf, question.get("namePrefix").asText());
    var driver = new KubernetesDriverBuilder().buildFromFeatures(driverConf, CLIENT);
    List<HasMetadata> dependents =
        new ArrayList<>(JavaConverters.seqAsJavaList(driver.driverPreKubernetesResources()));
    dependents.addAll(JavaConverters.seqAsJavaList(driver.driverKubernetesResources()));
    Map<String, String> properties = JavaConverters.mapAsJavaMap(driver.systemProperties());
    Map<String, Object> answer =
        new HashMap<>(Map.of("pod", whole(driver.pod()), "dependents", dependents, "properties", properties));
    if (question.has("tryExecutor")) {
      answer.putAll(executor(properties, conf.get(TEMPLATE, null)));
    }
    return answer;
  }

  /** What a driver makes of the files that the operator mounts. */
  static Object start(JsonNode question) {
    Map<String, String> properties =
        JavaConverters.mapAsJavaMap(Utils.getPropertiesFromFile(question.get("properties").asText()));
    Map<String, Object> answer = executor(properties, question.get("template").textValue());
    answer.put("properties", properties);
    return answer;
  }

  static Map<String, Object> executor(Map<String, String> properties, String template) {
    SparkConf conf = new SparkConf(false);
    properties.forEach(conf::set);
    conf.set("spark.kubernetes.executor.podNamePrefix", "job");
    if (template != null) {
      conf.set(TEMPLATE, template);
    }
    ResourceProfile$.MODULE$.clearDefaultProfile();
    var security =
        new org.apache.spark.SecurityManager(conf, Option.empty(), package$.MODULE$.AUTH_SECRET_FILE_DRIVER()) {
          @Override
          public String getSecretKey() {
            return null;
          }
        };
    var executor =
        new KubernetesExecutorBuilder()
            .buildFromFeatures(
                KubernetesConf.createExecutorConf(conf, "1", conf.getAppId(), Option.empty(), 0),
                security,
                CLIENT,
                ResourceProfile$.MODULE$.getOrCreateDefaultProfile(conf));
    int instances =
        SchedulerBackendUtils.getInitialTargetExecutorNumber(
            conf, SchedulerBackendUtils.DEFAULT_NUMBER_EXECUTORS());
    return new HashMap<>(Map.of("executor", whole(executor.pod()), "instances", instances));
  }

  static Pod whole(SparkPod pod) {
    return new PodBuilder(pod.pod()).editSpec().addToContainers(pod.container()).endSpec().build();
  }
}
