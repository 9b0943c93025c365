"""The types of a Pod's fields, which decide what a word in a pod template means to Spark.

A field's name tells its type wherever it occurs, except for the few that are listed with their parents. A
test compares the table with the Pod that Spark's own Kubernetes client knows.
"""

from enum import Enum, auto
from typing import Final


class FieldType(Enum):
    TEXT = auto()  # Or a quantity.
    TEXT_LIST = auto()
    TEXT_MAP = auto()
    QUANTITY_MAP = auto()
    INTEGER = auto()  # Or a list of them.
    FILE_MODE = auto()  # The only integers in which a leading 0 means octal.
    INTEGER_OR_TEXT = auto()
    BOOLEAN = auto()


_NAMES: Final = {
    FieldType.TEXT: """
        action apiGroup apiVersion audience cachingMode certificateChainPath claimName conditionType
        containerName creationTimestamp credentialBundlePath datasetName datasetUUID deletionTimestamp
        devicePath directory diskName diskURI divisor dnsPolicy driver effect endpoints fieldPath fieldsType
        fsGroupChangePolicy fsType gateway generateName gmsaCredentialSpec gmsaCredentialSpecName group host
        hostIP hostname hostnameOverride image imagePullPolicy initiatorName ip iqn iscsiInterface key
        keyPath keyring keyType kind level localhostProfile manager medium mountPath mountPropagation name
        namespace nodeAffinityPolicy nodeName nodeTaintsPolicy operation operator path pdID pdName podGroup
        podGroupReplicaKey pool preemptionPolicy prefix priorityClassName procMount protectionDomain
        protocol pullPolicy recursiveReadOnly reference registry repository request resource
        resourceClaimName resourceClaimTemplateName resourceName resourceVersion restartPolicy revision role
        runAsUserName runtimeClassName schedulerName scheme secretFile secretName selfLink
        seLinuxChangePolicy server service serviceAccount serviceAccountName shareName signerName sizeLimit
        stopSignal storageClassName storageMode storagePolicyID storagePolicyName storagePool subdomain
        subPath subPathExpr subresource supplementalGroupsPolicy system targetContainerName targetPortal
        tenant terminationMessagePath terminationMessagePolicy time topologyKey type uid user value volume
        volumeAttributesClassName volumeID volumeMode volumeName volumeNamespace volumePath
        whenUnsatisfiable workingDir
    """,
    FieldType.TEXT_LIST: """
        accessModes add args command drop finalizers hostnames matchLabelKeys mismatchLabelKeys monitors
        nameservers namespaces portals searches targetWWNs values wwids
    """,
    FieldType.TEXT_MAP: """
        annotations flexVolume.options labels matchLabels nodeSelector userAnnotations volumeAttributes
    """,
    FieldType.QUANTITY_MAP: "limits overhead requests",
    FieldType.INTEGER: """
        activeDeadlineSeconds containerPort deletionGracePeriodSeconds exitCodes.values expirationSeconds
        failureThreshold fsGroup generation grpc.port hostPort initialDelaySeconds lun maxExpirationSeconds
        maxSkew minDomains partition periodSeconds priority runAsGroup runAsUser seconds successThreshold
        supplementalGroups terminationGracePeriodSeconds timeoutSeconds tolerationSeconds weight
    """,
    FieldType.FILE_MODE: "defaultMode mode",
    FieldType.INTEGER_OR_TEXT: "port",
    FieldType.BOOLEAN: """
        allowPrivilegeEscalation automountServiceAccountToken blockOwnerDeletion chapAuthDiscovery
        chapAuthSession controller enableServiceLinks hostIPC hostNetwork hostPID hostProcess hostUsers
        optional privileged readOnly readOnlyRootFilesystem runAsNonRoot setHostnameAsFQDN
        shareProcessNamespace sslEnabled stdin stdinOnce tty
    """,
}
_TYPES: Final = {name: kind for kind, names in _NAMES.items() for name in names.split()}


def field_type(parent: str, name: str) -> FieldType | None:
    """None for an object, and for a field that Spark does not know."""
    return _TYPES.get(f"{parent}.{name}") or _TYPES.get(name)
