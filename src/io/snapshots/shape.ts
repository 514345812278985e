import { checkObject } from '../manifests/kind-shapes.ts';
import {
  boolean,
  fault,
  fields,
  integer,
  list,
  map,
  oneOf,
  refined,
  required,
  type Shape,
  string,
} from '../manifests/shape.ts';

const text = required(string);
const strings = list(string);
const time = refined<string>(string, (value) =>
  Number.isNaN(Date.parse(value)) ? fault('must be a time') : undefined,
);
const scope = { kind: text, namespace: string, name: string, selector: string };
const ref = fields({ group: text, kind: text, name: text, namespace: string });
const hook = fields({ events: required(strings), deletePolicies: required(strings) });
const revision = fields({ members: required(list(fields({ object: required(ref), hook }))) });
const ignoredDifference = fields({
  group: string,
  kind: string,
  jsonPointers: strings,
  jqPathExpressions: strings,
  managedFieldsManagers: strings,
});

/** A saved snapshot of either version. Fields that a later release adds to it pass unchecked. */
export const checkSnapshot: Shape = fields({
  origin: required(oneOf('cluster', 'dump', 'manifests')),
  cluster: string,
  capturedAt: required(time),
  kubeVersion: text,
  objects: required(list(checkObject)),
  coverage: required(list(fields(scope))),
  gaps: required(list(fields({ ...scope, why: text }))),
  resources: list(
    fields({
      group: text,
      kind: text,
      resource: text,
      namespaced: required(boolean),
      versions: required(strings),
      verbs: strings,
    }),
  ),
  releases: list(
    fields({
      tool: text,
      name: text,
      state: text,
      current: revision,
      earlier: revision,
      policy: fields({ syncOptions: strings, ignoredDifferences: list(ignoredDifference) }),
      extraneous: list(ref),
      drifting: list(ref),
      repeated: list(ref),
      reissued: list(ref),
      stranded: list(
        fields({
          reader: required(ref),
          reads: text,
          settings: required(list(ref)),
          since: fields({ deployedAt: text, storedAt: text }),
        }),
      ),
    }),
  ),
  loggedAbsences: list(fields({ pod: required(ref), configuration: required(ref) })),
  hookUses: map(fields({ users: required(list(ref)), unconfirmed: required(strings) })),
  probes: map(
    fields({
      state: required(oneOf('answering', 'failing', 'unknown')),
      detail: text,
      error: string,
      served: list(fields({ pod: text, chain: text })),
    }),
  ),
  derived: fields({
    conditions: required(map(fields({ holds: boolean, fault: string, doubt: string }))),
    overwritten: required(map(list(fields({ path: text, steps: required(strings), writer: text })))),
    wideExemptions: map(
      list(
        fields({
          field: required(oneOf('objectSelector', 'namespaceSelector')),
          requirement: required(fields({ key: text, operator: text, values: strings })),
          knownBy: text,
        }),
      ),
    ),
  }),
  locations: map(fields({ file: text, line: required(integer) })),
});
