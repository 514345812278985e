import { fields, list, required, type Shape, string } from './shape.ts';

/** The fields of a pod's spec that tie it to nodes and to other pods. */
export function schedulingShapes(selector: Shape): Record<string, Shape> {
  const strings = list(string);
  const requirements = list(fields({ key: required(string), operator: required(string), values: strings }));
  const nodeSelectorTerms = list(fields({ matchExpressions: requirements, matchFields: requirements }));
  const picking = { labelSelector: selector, matchLabelKeys: strings };
  const term = fields({ ...picking, mismatchLabelKeys: strings, namespaces: strings, namespaceSelector: selector });
  const podTerms = fields({ requiredDuringSchedulingIgnoredDuringExecution: list(term) });
  return {
    affinity: fields({
      nodeAffinity: fields({ requiredDuringSchedulingIgnoredDuringExecution: fields({ nodeSelectorTerms }) }),
      podAffinity: podTerms,
      podAntiAffinity: podTerms,
    }),
    topologySpreadConstraints: list(fields(picking)),
  };
}
