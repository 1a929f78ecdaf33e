import fc from 'fast-check';
import { Field, scan } from '.';

test('the scanner agrees with JSON.parse, on documents and on damaged ones', () => {
  const { json } = fc.letrec((tie) => ({
    json: fc.oneof(
      { maxDepth: 4 },
      fc.jsonValue({ maxDepth: 0, stringUnit: 'grapheme' }),
      fc.constantFrom('\u001f\ud800', '\b\f\n\r\t\\"', 1e21, -1.5e-7),
      fc.array(tie('json'), { maxLength: 3 }),
      fc.dictionary(fc.constantFrom('a', 'b', 'a"', '1'), tie('json')),
    ),
  }));
  const damage = fc.tuple(fc.nat(), fc.nat(2), fc.constantFrom('', ...'{}[]",:\\u0-+.eE \n\tx/Fg'));
  const document = fc.oneof(json, fc.record({ a: fc.tuple(json, json) }));
  const root = new Field('');
  const field = root.at(['a', '1']);

  const property = fc.property(document, fc.nat(1), fc.option(damage, { freq: 3 }), (value, indent, edit) => {
    const letters = [...JSON.stringify(value, null, indent)];
    if (edit) letters.splice(edit[0] % letters.length, edit[1], edit[2]);
    const bytes = Buffer.from(letters.join(''));
    let parsed;
    try {
      parsed = JSON.parse(bytes.toString());
    } catch {
      return !scan(bytes, root);
    }
    expect(scan(bytes, root)).toBe(true);
    const found = field.start < 0 ? undefined : JSON.parse(bytes.toString('utf8', field.start, field.end));
    expect(found).toEqual(typeof parsed?.a === 'object' ? parsed.a?.[1] : undefined);
  });
  fc.assert(property, { seed: 1, numRuns: 5000 });
});
