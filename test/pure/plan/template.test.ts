import { expect, test } from '@jest/globals';
import { renderTemplate } from '../../../src/plan/template.js';

test.each([
  ['fills variables', 'a=${x}:${x}\n', { variables: { x: '$&${y}' } }, 'a=$&${y}:$&${y}\n'],
  ['leaves comments alone', '# ${y}\na=${x} # ${y}', { variables: { x: '1' } }, '# ${y}\na=1 # ${y}'],
  ['leaves placeholders alone without variables', 'a=${x}', {}, 'a=${x}'],
  ['overwrites every line of a key', 'a = 1\nab=2\na=3\n', { settings: { a: '9' } }, 'a=9\nab=2\na=9\n'],
  ['appends a new key', '#a=1\n', { settings: { a: '2' } }, '#a=1\na=2\n'],
  ['takes a key literally', 'axb=1', { settings: { 'a.b': '2' } }, 'axb=1\na.b=2'],
  ['leaves nested keys alone', 'b:\n  a: 1\na:\n', { settings: { a: '2' }, separator: ': ' }, 'b:\n  a: 1\na: 2\n'],
  ['drops the line break that ends a value', 'a=1\n', { settings: { a: 'secret\n' } }, 'a=secret\n'],
])('rendering %s', (_, template, rendering, text) => expect(renderTemplate(template, rendering)).toBe(text));

test('a variable without a value is refused, with its line', () => {
  expect(() => renderTemplate('a=1\nb=${constructor}', { variables: {} })).toThrow('line 2 uses ${constructor}');
});

test('a value cannot add lines of its own, and is not repeated in the error', () => {
  expect(() => renderTemplate('', { settings: { a: 'x\nb=1' } })).toThrow(/^the setting "a" holds a line break$/);
});

const required = [{ oneOf: ['url', 'address'], reason: 'backups go there' }];

test.each([
  ['url=\naddress = host # where\n', {}],
  ['url=\n', { url: 'host' }],
])('a required key has its value in %j with the settings %j', (template, settings) => {
  expect(renderTemplate(template, { settings, required })).toContain('host');
});

test.each(['', 'url=\r\n', 'url= # host\r\n', '#url=host', 'urls=host'])('%j lacks a required key', (template) => {
  expect(() => renderTemplate(template, { required })).toThrow(/^url or address has no value: backups go there$/);
});
