const text = (more: object) => ({ type: 'string', ...more });
const required = (properties: Record<string, object>, more: object = {}) => ({
  type: 'object',
  required: Object.keys(properties),
  properties,
  ...more,
});
const FORMATS = 'byte cidr date date-time duration email hostname ipv4 ipv6 mac uri uuid uuid3 uuid4 uuid5 hexcolor';

/** A CRD schema with one of each constraint that an object made for a probe must meet. */
export const demandingSchema = {
  type: 'object',
  properties: {
    metadata: { type: 'object', properties: { name: text({ pattern: '^thing-[0-9]{3}$' }) } },
    spec: required({
      mode: text({ enum: ['Fast', 'Safe'] }),
      arn: text({ pattern: '^arn:(aws|aws-cn):iam::\\d{12}:role/[\\w+=,.@-]+$' }),
      code: text({ pattern: '^[[:upper:]]+$', minLength: 9, maxLength: 11 }),
      short: text({ maxLength: 2 }),
      preset: text({ pattern: '^x', default: 'xyz' }),
      formats: required(Object.fromEntries(FORMATS.split(' ').map((format) => [format, text({ format })]))),
      port: { type: 'integer', minimum: 1024, exclusiveMinimum: true, multipleOf: 8 },
      debt: { type: 'integer', maximum: -3 },
      ratio: { type: 'number', minimum: 0, maximum: 1, exclusiveMinimum: true, exclusiveMaximum: true },
      enabled: { type: 'boolean' },
      size: {
        'x-kubernetes-int-or-string': true,
        anyOf: [{ type: 'integer' }, { type: 'string' }],
        pattern: '^\\d+Gi$',
      },
      zones: { type: 'array', minItems: 3, 'x-kubernetes-list-type': 'set', items: text({}) },
      routes: {
        type: 'array',
        minItems: 2,
        'x-kubernetes-list-type': 'map',
        'x-kubernetes-list-map-keys': ['name'],
        items: required({ name: text({ pattern: '^[a-z]+$' }) }),
      },
      tags: { type: 'object', minProperties: 2, additionalProperties: { type: 'integer' } },
      source: {
        type: 'object',
        properties: { git: required({ url: text({ pattern: '^https?://' }) }), bucket: text({}) },
        oneOf: [{ required: ['git'] }, { required: ['bucket'] }],
      },
      login: {
        type: 'object',
        properties: { token: text({}), password: text({}) },
        'x-kubernetes-validations': [{ rule: 'has(self.token) != has(self.password)' }],
      },
      template: {
        type: 'object',
        'x-kubernetes-embedded-resource': true,
        'x-kubernetes-preserve-unknown-fields': true,
      },
    }),
  },
};
