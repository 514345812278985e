/** How far a failed call got, read from the API server's words. It is a symptom: several causes share each one. */
export type CallFailure =
  | 'no-service'
  | 'no-port'
  | 'no-endpoints'
  | 'bad-bundle'
  | 'tunnel'
  | 'address-not-allowed'
  | 'http-proxy'
  | 'service-type'
  | 'dns'
  | 'refused'
  | 'no-route'
  | 'dial-timeout'
  | 'timeout'
  | 'reset'
  | 'not-tls'
  | 'tls-refused'
  | 'unknown-authority'
  | 'wrong-name'
  | 'expired'
  | 'bad-certificate'
  | 'not-found'
  | 'rejected'
  | 'server-error'
  | 'not-a-review'
  | 'other';

// The first match wins. Every repetition is bounded, since `explain` runs these on whole logs.
const SIGNS: [CallFailure, RegExp][] = [
  ['no-port', /no service port [\w"]{1,20} found|is not listening on port/],
  ['no-endpoints', /no endpoints available for service|have no addresses|cannot find endpoint/],
  ['no-service', /services? "{1,4}[\w.-]{1,63}"{1,4} not found|service\/[\w.-]{1,63} in \S{1,70} is not present/],
  ['bad-bundle', /unable to load root certificates|unable to parse bytes as PEM/],
  ['service-type', /cannot route to service with ClusterIP|unsupported service type/],
  [
    'tunnel',
    /proxy error from|tunnel-uds|No agent available|konnectivity-server|failed to find Session for client|No SSH tunnels/i,
  ],
  // Of a proxy's refusal, Go gives only the words of its status, straight after the URL.
  [
    'http-proxy',
    /proxyconnect tcp|(?:^"{0,8}|timeout=\d{1,3}s"{0,8}|\/v\w{1,12}"{1,8}): (?:Service Unavailable|Bad Gateway|Gateway Time|Forbidden|Proxy Authentication)/,
  ],
  ['address-not-allowed', /Address is not allowed/],
  ['expired', /certificate has expired or is not yet valid/],
  ['wrong-name', /certificate is valid for|not valid for any names|legacy Common Name|cannot validate certificate for/],
  ['bad-certificate', /insecure algorithm/],
  ['unknown-authority', /signed by unknown authority/],
  ['bad-certificate', /x509: /],
  ['not-tls', /HTTP response to HTTPS client|does not look like a TLS handshake/],
  ['tls-refused', /remote error: tls/],
  ['dns', /no such host|server misbehaving/],
  ['refused', /connection refused/i],
  ['no-route', /no route to host|network is unreachable|operation not permitted/],
  ['dial-timeout', /i\/o timeout|connection timed out|while waiting for connection/i],
  [
    'timeout',
    /deadline exceeded|Client\.Timeout|TLS handshake timeout|request canceled|context canceled|timed out waiting for https/,
  ],
  ['not-found', /could not find the requested resource|404 page not found|HTTP 404|\/v\w{1,12}: 404/],
  [
    'rejected',
    /server rejected our request|request was in an unknown format|status code 4\d\d|\/v\w{1,12}: 4\d\d|does not allow this method|does not allow access|asked for the client to provide credentials|HTTP 4\d\d/,
  ],
  [
    'server-error',
    /an error on the server|currently unable to handle the request|in the time allotted|received too many requests|HTTP 5\d\d|\/v\w{1,12}: 5\d\d/,
  ],
  [
    'not-a-review',
    /invalid webhook response|webhook response was absent|unknown conversion|expected response\.uid|expected webhook response of|couldn't get version\/kind|cannot unmarshal|is registered for version|invalid character|no AdmissionReview|returned \d{1,6} objects|returned invalid (?:converted object|object|metadata)/,
  ],
  [
    'reset',
    /connection reset|broken pipe|EOF|client connection lost|stream error: stream ID|server closed idle connection/,
  ],
];

// White space counts for nothing, since a pasted error may be wrapped anywhere.
const SQUEEZED_SIGNS = SIGNS.map(([failure, { source, flags }]): [CallFailure, RegExp] => [
  failure,
  new RegExp(source.replaceAll(' ', ''), flags),
]);

// What follows these words is the backend's own text, which may tell of any failure of its own.
const QUOTED_BODY = /(anerrorontheserver)\(.*/;

export function classifyCallFailure(error: string): CallFailure {
  const squeezed = error.replace(/\s+/g, '').replace(QUOTED_BODY, '$1');
  return SQUEEZED_SIGNS.find(([, sign]) => sign.test(squeezed))?.[0] ?? 'other';
}

/** The few words by which an error is classified. They give the same class without the rest. */
export function failureSignIn(error: string): string | undefined {
  const own = error.replace(/(an error on the server) ?\(.*/s, '$1');
  const failure = classifyCallFailure(error);
  return SIGNS.flatMap(([kind, sign]) => (kind === failure && sign.exec(own)) || [])[0];
}

/** The class of a whole error. A call that fails on the way names its URL, so unknown words without one are the backend's. */
export function classifyWholeError(error: string): CallFailure {
  const failure = classifyCallFailure(error);
  return failure === 'other' && /(?:failed to call webhook|, Kind=\w+ failed): (?!Post )/.test(error)
    ? 'server-error'
    : failure;
}

/** Whether the failure is in the backend's answer, so that the network and TLS have done their part. */
export function isBadAnswer(failure: CallFailure | undefined): boolean {
  return failure === 'not-found' || failure === 'rejected' || failure === 'server-error' || failure === 'not-a-review';
}

/** Whether a `rejected` call was turned away for its credentials or its rate, which says nothing of its path. */
export function isAboutTheCaller(error: string): boolean {
  return /(?:status code|\/v\w{1,12}:|HTTP) (?:40[138]|429)|does not allow access|provide credentials/.test(error);
}

/** The error without the start that repeats the webhook's name and address. */
export function withoutPreamble(error: string): string {
  return error.replace(/^.*?failed calling webhook "[^"]*": (failed to call webhook: )?(Post "[^"]*": )?/s, '');
}
