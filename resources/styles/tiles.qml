<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="tiles">
      <rule key="tiles-0" symbol="0" label="Changed, score 0.9 and up" filter="status = 'changed' AND lower(trim(coalesce(review, ''))) != 'rejected' AND change_score &gt;= 0.9"/>
      <rule key="tiles-1" symbol="1" label="Changed, score 0.7 to 0.9" filter="status = 'changed' AND lower(trim(coalesce(review, ''))) != 'rejected' AND change_score &gt;= 0.7 AND change_score &lt; 0.9"/>
      <rule key="tiles-2" symbol="2" label="Changed, score under 0.7" filter="status = 'changed' AND lower(trim(coalesce(review, ''))) != 'rejected' AND change_score &lt; 0.7"/>
      <rule key="tiles-3" symbol="3" label="Missed by the model" filter="lower(trim(coalesce(review, ''))) = 'missed'"/>
      <rule key="tiles-4" symbol="4" label="Rejected" filter="status = 'changed' AND lower(trim(coalesce(review, ''))) = 'rejected'"/>
      <rule key="tiles-5" symbol="5" label="Skipped" filter="status = 'skipped'"/>
      <rule key="tiles-6" symbol="6" label="Other tiles" filter="status IN ('unchanged', 'described')"/>
      <rule key="tiles-7" symbol="7" label="Needs a visit" filter="lower(trim(coalesce(review, ''))) = 'check'"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="230,159,0,38"/>
            <Option type="QString" name="style" value="solid"/>
            <Option type="QString" name="outline_color" value="230,159,0,255"/>
            <Option type="QString" name="outline_width" value="0.6"/>
            <Option type="QString" name="outline_style" value="solid"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="240,195,80,30"/>
            <Option type="QString" name="style" value="solid"/>
            <Option type="QString" name="outline_color" value="240,195,80,255"/>
            <Option type="QString" name="outline_width" value="0.45"/>
            <Option type="QString" name="outline_style" value="solid"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="250,230,170,22"/>
            <Option type="QString" name="style" value="solid"/>
            <Option type="QString" name="outline_color" value="250,230,170,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="outline_style" value="solid"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="204,121,167,60"/>
            <Option type="QString" name="style" value="solid"/>
            <Option type="QString" name="outline_color" value="204,121,167,255"/>
            <Option type="QString" name="outline_width" value="0.6"/>
            <Option type="QString" name="outline_style" value="solid"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="4" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="0,0,0,0"/>
            <Option type="QString" name="style" value="no"/>
            <Option type="QString" name="outline_color" value="190,190,190,255"/>
            <Option type="QString" name="outline_width" value="0.3"/>
            <Option type="QString" name="outline_style" value="dash"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="5" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="130,130,130,130"/>
            <Option type="QString" name="style" value="b_diagonal"/>
            <Option type="QString" name="outline_color" value="0,0,0,0"/>
            <Option type="QString" name="outline_width" value="0"/>
            <Option type="QString" name="outline_style" value="no"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="6" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="0,0,0,0"/>
            <Option type="QString" name="style" value="no"/>
            <Option type="QString" name="outline_color" value="255,255,255,70"/>
            <Option type="QString" name="outline_width" value="0.1"/>
            <Option type="QString" name="outline_style" value="solid"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="7" alpha="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="0,0,0,0"/>
            <Option type="QString" name="style" value="no"/>
            <Option type="QString" name="outline_color" value="255,64,200,255"/>
            <Option type="QString" name="outline_width" value="0.7"/>
            <Option type="QString" name="outline_style" value="dot"/>
            <Option type="QString" name="outline_width_unit" value="MM"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style isExpression="1" fontFamily="Arial" fontWeight="75" namedStyle="Bold" fontSize="10" fontSizeUnit="Point" textColor="255,255,255,255" textOpacity="1" fieldName="CASE WHEN review_caption != '' THEN wordwrap(review_caption, 26) WHEN status IN ('changed', 'described') AND lower(trim(coalesce(review, ''))) != 'rejected' THEN wordwrap(caption, 26) END">
        <text-buffer bufferDraw="1" bufferNoFill="0" bufferSize="0.9" bufferSizeUnits="MM" bufferColor="20,28,36,255" bufferOpacity="0.9"/>
      </text-style>
      <text-format multilineAlign="1"/>
      <placement placement="1" centroidWhole="0" quadOffset="4"/>
      <rendering drawLabels="1" scaleVisibility="1" scaleMin="0" scaleMax="3600" upsidedownLabels="0"/>
    </settings>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;[% replace(coalesce(coalesce(nullif(review_caption, ''), nullif(caption, ''), skip_reason), ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]&lt;/b&gt;[% if(attribute('summary') != '', '&lt;br&gt;Measured: ', '') %][% replace(coalesce(attribute('summary'), ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% coalesce('&lt;br&gt;Score ' || format_number(change_score, 2), '') %] [% replace(coalesce(review, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% if(scene_before != '', '&lt;br&gt;Before: ', '') %][% replace(coalesce(scene_before, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% if(scene_after != '', '&lt;br&gt;After: ', '') %][% replace(coalesce(scene_after, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
