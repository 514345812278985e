import { absencesLoggedBy } from '../../analysis/backends/logged-absence.ts';
import { imageSkewOf } from '../../analysis/delivery/image-skew.ts';
import type { ClueOf } from '../../analysis/messages/clue.ts';
import { holdersOfNamedRoles } from '../../analysis/ownership/expectations.ts';
import { ownerOf } from '../../analysis/ownership/owners.ts';
import type { Finding } from '../../model/finding.ts';
import type { Workload } from '../../model/kinds.ts';
import { formatObject, formatRef, type ObjectRef, refKey } from '../../model/objects.ts';
import type { Snapshot } from '../../model/snapshot.ts';
import { templateOf, workloadsOf } from '../../model/workloads.ts';
import { hasCause } from '../../rules/causes.ts';
import { type RunResult, toFinding } from '../../rules/run.ts';
import { ofImage } from '../../rules/version-skew/rule.ts';
import { cleared, confirmed, findingsOn, type Resolution } from './resolution.ts';

interface Controller {
  workload: Workload;
  evidence: string;
}

/** A log that asks for it is surer than a role that names it. */
function controllersOf(snapshot: Snapshot, configuration: ObjectRef): Controller[] {
  const logging = workloadsOf(snapshot).filter((workload) =>
    absencesLoggedBy(snapshot, workload).some((absence) => refKey(absence.configuration) === refKey(configuration)),
  );
  if (logging.length > 0)
    return logging.map((workload) => ({ workload, evidence: `its log asks for ${formatRef(configuration)}` }));
  return holdersOfNamedRoles(snapshot, configuration).map(({ workload, role }) => ({
    workload,
    evidence: `its ClusterRole/${role} names ${formatRef(configuration)} in resourceNames`,
  }));
}

function skewOf(snapshot: Snapshot, { workload, evidence }: Controller): Finding[] {
  const image = imageSkewOf(snapshot, workload);
  if (!image || image.doubtful) return [];
  const skew = ofImage(image);
  const statement = { ...skew, evidence: [...skew.evidence, `${evidence}, which does not exist`] };
  return [toFinding(snapshot, 'version-skew', { ...statement, object: workload, severity: 'error', active: true })];
}

function sought(snapshot: Snapshot, object: ObjectRef, controller: Controller | undefined, isSkewed: boolean): Finding {
  const image = controller && templateOf(controller.workload).spec?.containers?.[0]?.image;
  return toFinding(snapshot, 'webhook-missing', {
    object,
    owner: controller && ownerOf(snapshot, controller.workload),
    severity: 'warning',
    active: true,
    cause: 'sought',
    message: `${controller ? formatObject(controller.workload) : 'Something'} looks for it, but it does not exist.`,
    evidence: controller ? [controller.evidence, `it runs ${image}`] : ['the message asks for it'],
    remedy: isSkewed
      ? 'Run the image that belongs to the chart. Creating the configuration would only hide the mismatch.'
      : "If the chart can deliver it, turn that on. Otherwise check the image's digest against the chart's published release: a digest overrides the tag.",
  });
}

/** Settles a message about a configuration that a controller cannot find. */
export function resolveMissing({ configuration }: ClueOf<'missing'>, snapshot: Snapshot, run: RunResult): Resolution {
  if (snapshot.find(configuration)) return cleared(`${formatRef(configuration)} exists now`);
  const deleted = findingsOn(run, 'webhook-missing', configuration).filter((finding) =>
    hasCause(finding, 'webhook-missing', 'deleted'),
  );
  if (deleted.length > 0)
    return { ...confirmed(deleted), ruledOut: [{ rule: 'version-skew', why: 'its release holds it' }] };

  const controllers = controllersOf(snapshot, configuration);
  const skewed = controllers.find((controller) => skewOf(snapshot, controller).length > 0);
  const controller = skewed ?? controllers[0];
  const resolution = confirmed([
    ...(skewed ? skewOf(snapshot, skewed) : []),
    sought(snapshot, configuration, controller, Boolean(skewed)),
  ]);
  if (controller) return resolution;
  const unread = snapshot.data.gaps.find(({ kind }) =>
    ['ClusterRole', 'ClusterRoleBinding', 'Deployment'].includes(kind),
  );
  const why = unread?.why ?? "no workload's role names it, and no backend's recent log asks for it";
  return { ...resolution, unknown: [{ what: `which controller looks for ${formatRef(configuration)}`, why }] };
}
