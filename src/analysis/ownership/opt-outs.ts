/** By field manager, how to stop a platform that rewrites a field which the manifest cannot do without. */
const OPT_OUTS = new Map([
  [
    'admissionsenforcer',
    `That writer is AKS's admissions enforcer. Keep the manifest's own selector, see that it leaves out kube-system, and annotate the configuration with admissions.enforcer/disabled: "true". Under server-side apply, one upgrade with --force-conflicts then takes the field back.`,
  ],
]);

export function optOutOf(manager: string = ''): string | undefined {
  return OPT_OUTS.get(manager);
}
