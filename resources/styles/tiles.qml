<!DOCTYPE qgis>
<qgis version="3.22.0" styleCategories="Symbology|Labeling|MapTips" labelsEnabled="1">
  <renderer-v2 type="RuleRenderer">
    <rules key="tiles">
      <rule key="tiles-0" symbol="0" label="Captioned tile" filter="(review_caption != '' OR status IN ('changed', 'described')) AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected'" scalemaxdenom="3600"/>
      <rule key="tiles-1" symbol="1" label="Missed by the model" filter="lower(trim(review)) = 'missed'" scalemaxdenom="20000"/>
      <rule key="tiles-2" symbol="2" label="Needs a visit" filter="lower(trim(review)) = 'check'" scalemaxdenom="20000"/>
      <rule key="tiles-3" symbol="3" label="Not examined" filter="status = 'skipped'"/>
    </rules>
    <symbols>
      <symbol type="fill" name="0" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="255,255,255,130"/>
            <Option type="QString" name="line_width" value="0.15"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="1" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="0.8"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="255,64,200,255"/>
            <Option type="QString" name="line_width" value="0.4"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="2" alpha="1" clip_to_extent="1">
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="20,28,36,150"/>
            <Option type="QString" name="line_width" value="1.1"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
        <layer class="SimpleLine" enabled="1">
          <Option type="Map">
            <Option type="QString" name="line_color" value="255,64,200,255"/>
            <Option type="QString" name="line_width" value="0.7"/>
            <Option type="QString" name="line_style" value="dot"/>
            <Option type="QString" name="joinstyle" value="round"/>
          </Option>
        </layer>
      </symbol>
      <symbol type="fill" name="3" alpha="1" clip_to_extent="1">
        <layer class="SimpleFill" enabled="1">
          <Option type="Map">
            <Option type="QString" name="color" value="130,130,130,170"/>
            <Option type="QString" name="style" value="b_diagonal"/>
            <Option type="QString" name="outline_style" value="no"/>
          </Option>
        </layer>
      </symbol>
    </symbols>
  </renderer-v2>
  <labeling type="simple">
    <settings>
      <text-style isExpression="1" fieldName="char(8194) || replace(if((review_caption != '' OR status IN ('changed', 'described')) AND lower(trim(coalesce(nullif(review, ''), outcome, ''))) != 'rejected', wordwrap(coalesce(nullif(review_caption, ''), nullif(caption, ''), scene_after), if(@map_scale &gt; 1500, 20, 26)), NULL), char(10), char(8194) || char(10) || char(8194)) || char(8194)" fontFamily="Arial" fontWeight="50" fontSize="9" fontSizeUnit="Point" textColor="255,255,255,255" textOpacity="1">
        <background shapeDraw="1" shapeType="0" shapeSizeType="0" shapeSizeX="0" shapeSizeY="0.5" shapeSizeUnit="MM" shapeRadiiX="1" shapeRadiiY="1" shapeRadiiUnit="MM" shapeFillColor="20,28,36,255" shapeOpacity="0.82" shapeBorderWidth="0"/>
      </text-style>
      <text-format multilineAlign="1"/>
      <placement placement="4" polygonPlacementFlags="2" fitInPolygonOnly="1" priority="10"/>
      <rendering drawLabels="1" obstacle="0" scaleVisibility="1" scaleMin="0" scaleMax="3600"/>
      <dd_properties>
        <Option type="Map">
          <Option type="Map" name="properties">
            <Option type="Map" name="Size">
              <Option type="bool" name="active" value="true"/>
              <Option type="int" name="type" value="3"/>
              <Option type="QString" name="expression" value="if(@map_scale &gt; 2500, 7.5, 9)"/>
            </Option>
          </Option>
        </Option>
      </dd_properties>
    </settings>
  </labeling>
  <mapTip enabled="1">&lt;b&gt;[% replace(coalesce(nullif(review_caption, ''), nullif(caption, ''), nullif(scene_after, ''), skip_reason, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]&lt;/b&gt;[% if(attribute('summary') != '', '&lt;br&gt;Measured: ', '') %][% replace(coalesce(attribute('summary'), ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% coalesce('&lt;br&gt;Score ' || format_number(change_score, 2), '') %] [% replace(coalesce(review, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% if(scene_before != '', '&lt;br&gt;Before: ', '') %][% replace(coalesce(scene_before, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %][% if(scene_before != '', '&lt;br&gt;After: ', '') %][% replace(if(scene_before != '', scene_after, ''), array('&amp;', '&lt;'), array('&amp;amp;', '&amp;lt;')) %]</mapTip>
</qgis>
