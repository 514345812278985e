import type { RuleDocs } from '../rule.ts';

export const docs: RuleDocs = {
  summary: 'The serving certificate or its CA has expired, is not yet valid, or is about to expire.',
  fires:
    "An error when the dates fail now, or fail by the API server's clock alone. A warning in the last 30 days when nothing renews the Secret, or when its cert-manager Certificate is not ready or overdue.",
  silent: 'For one expired CA beside a valid one, and for a short-lived certificate that a controller renews.',
  repair:
    'Restore the renewer if there is one. Otherwise fix NAME issues a new certificate, and trusts old and new during the switch.',
};
